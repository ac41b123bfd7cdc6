/* Random encodings of any mnemonic, found by walking the opcode space with the decoder. */
#pragma once

#include <Zydis/Zydis.h>
#include <stdbool.h>

struct encoding {
    uint8_t bytes[32];
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

/* How many opcodes, sizes and operand kinds the mnemonic has. */
size_t encoding_form_count(ZydisMnemonic mnemonic);
/* One of these forms with random registers, addressing, masking and immediates. */
void encoding_random(struct encoding *encoding, ZydisMnemonic mnemonic, size_t form, uint64_t *seed);
/* Decodes `bytes` again after a change. */
bool encoding_decode(struct encoding *encoding);
