/* A decoded instruction, ready to run. It holds no address, so it serves wherever the same bytes stand. */
#pragma once

#include "collect/lookahead/cpu_state.h"
#include "collect/lookahead/pace.h"

#include <Zydis/Zydis.h>

struct emulator;
struct operation;

typedef void operation_handler(struct emulator *emulator, const struct operation *operation);

enum __attribute__((packed)) operand_kind {
    OPERAND_NONE,
    OPERAND_GPR,
    OPERAND_HIGH_BYTE, /* ah, ch, dh, bh */
    OPERAND_IMMEDIATE,
    OPERAND_MEMORY,
    OPERAND_VECTOR,
    OPERAND_MASK,
};

struct operand {
    enum operand_kind kind;
    uint8_t number; /* of the register */
    uint8_t size;   /* bytes that the instruction uses, as the decoder says: 8 for the xmm of addsd */
    uint8_t width;  /* bytes in the register as named: 16 for that xmm */
};

/* Absent registers are GPR_ZERO. */
struct memory_operand {
    int64_t displacement;
    uint8_t base, index, segment, scale;
    bool from_rip, is_32_bit;
    struct operand vector_index; /* gathers and scatters */
};

/* The outputs of an instruction without a handler: a bit for each register. */
struct clobbers {
    uint32_t vectors, flags;
    uint16_t gprs, memory_size;
    uint16_t native_form; /* see native.h */
    uint8_t masks;
    bool controls : 1, exceptions : 1, x87 : 1;
};

enum {
    MOST_OPERANDS = 4
};

struct operation {
    operation_handler *run;
    struct operand operands[MOST_OPERANDS]; /* the visible ones in Intel order, without an EVEX write mask */
    struct memory_operand memory;
    union {
        uint64_t immediate; /* the first, extended as the instruction extends it */
        struct clobbers clobbers;
    };
    uint16_t mnemonic;
    uint16_t variant;     /* from the row */
    uint8_t element_size; /* from the row */
    uint8_t length;
    uint8_t operand_count;
    uint8_t operand_size; /* the effective one, in bytes */
    uint8_t vector_size;  /* 16, 32 or 64 */
    uint8_t first_source; /* 1 with VEX and EVEX, else 0: the destination is then a source too */
    uint8_t write_mask;   /* k1 to k7, or 0 */
    uint8_t rounding;     /* 1 + the mode that replaces MXCSR's, or 0 */
    uint8_t silenced;     /* the MXCSR_EXCEPTIONS that it never raises */
    bool zeroing : 1, broadcast : 1, is_evex : 1;
    bool ends_block : 1;
    struct dependencies dependencies;
};

/* One mnemonic's handler. Each family's table ends with a row of zeros. */
struct instruction_row {
    ZydisMnemonic mnemonic;
    operation_handler *run;
    uint16_t variant;     /* tells a shared handler what to do */
    uint8_t element_size; /* bytes that one bit of a write mask governs */
    /* Optional, at decoding: may change the operation, as for a faster handler. False leaves this form unhandled.
     * It must not go by a displacement, or by the immediate of a general-purpose instruction: see shapes.h. */
    bool (*prepare)(struct operation *operation, const ZydisDecodedInstruction *decoded);
};

/* Without a size. Its kind is OPERAND_NONE for a register that no handler takes. */
struct operand register_operand(ZydisRegister name);
/* False unless the bytes start with a whole, valid instruction. */
bool operation_decode(struct operation *operation, const uint8_t *bytes, size_t size);
/* The same, with what the decoder said. */
bool operation_decode_fully(struct operation *operation, ZydisDecodedInstruction *decoded, const uint8_t *bytes,
                            size_t size);
/* Whether its outputs are computed, by a row's handler or natively. */
bool operation_is_handled(const struct operation *operation);
