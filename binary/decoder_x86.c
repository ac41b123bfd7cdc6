#include "binary/decoder.h"

#include <Zydis/Zydis.h>

struct x86_decoder {
    struct decoder interface;
    ZydisDecoder zydis;
    uint64_t address_mask;
};

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return INSTRUCTION_PADDING;
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
        return INSTRUCTION_TRAP;
    case ZYDIS_MNEMONIC_XABORT: /* Zydis files these two under branches, but they have no target and can go on. */
    case ZYDIS_MNEMONIC_XEND:
        return INSTRUCTION_PLAIN;
    default:
        break;
    }
    bool direct = decoded->raw.imm[0].is_relative;
    switch (decoded->meta.category) {
    case ZYDIS_CATEGORY_COND_BR:
        return INSTRUCTION_CONDITIONAL;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return direct ? INSTRUCTION_JUMP : INSTRUCTION_INDIRECT_JUMP;
    case ZYDIS_CATEGORY_CALL:
        return direct ? INSTRUCTION_CALL : INSTRUCTION_INDIRECT_CALL;
    case ZYDIS_CATEGORY_RET:
    case ZYDIS_CATEGORY_SYSRET:
        return INSTRUCTION_RETURN;
    default:
        return INSTRUCTION_PLAIN;
    }
}

static struct instruction decode(struct decoder *interface, const uint8_t *bytes, size_t size, uint64_t address)
{
    const struct x86_decoder *decoder = (const struct x86_decoder *)interface;
    ZydisDecodedInstruction decoded;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder->zydis, NULL, bytes, size, &decoded)))
        return (struct instruction){.address = address, .size = 1, .kind = INSTRUCTION_INVALID};
    struct instruction instruction = {.address = address, .size = decoded.length, .kind = kind_of(&decoded)};
    if (decoded.raw.imm[0].is_relative)
        instruction.target = (address + decoded.length + decoded.raw.imm[0].value.u) & decoder->address_mask;
    return instruction;
}

static void destroy(struct decoder *interface)
{
    free(interface);
}

struct error *x86_decoder_create(bool is_64_bit, struct decoder **decoder)
{
    struct x86_decoder state = {.interface = {decode, destroy}, .address_mask = is_64_bit ? UINT64_MAX : UINT32_MAX};
    ZydisMachineMode mode = is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32;
    if (!ZYAN_SUCCESS(ZydisDecoderInit(&state.zydis, mode, is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32)))
        return error_new("cannot start the x86 instruction decoder");
    /* Control flow needs no operands. A build of Zydis that refuses this mode is only slower. */
    (void)ZydisDecoderEnableMode(&state.zydis, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    *decoder = memory_copy(&state, sizeof state);
    return NULL;
}
