#include "collect/lookahead/native.h"

#include "collect/lookahead/host_cpu.h"
#include "collect/lookahead/host_float.h"
#include "collect/lookahead/native_code.h"

/* The bits of the variant. */
enum {
    READS_DESTINATION = 1,
    READS_XMM0 = 2,
};

static bool is_register(const ZydisDecodedOperand *operand, enum operand_kind kind)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && register_operand(operand->reg.value).kind == kind;
}

static bool is_plain_source(const ZydisDecodedOperand *operand)
{
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        return false;
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        return is_register(operand, OPERAND_VECTOR) && operand->reg.value == ZYDIS_REGISTER_XMM0;
    if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
        return operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->size && operand->size <= 8 * VECTOR_BYTES;
    return is_register(operand, OPERAND_VECTOR) || operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE ||
           operand->encoding == ZYDIS_OPERAND_ENCODING_MASK;
}

static bool qualifies(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
    bool is_plain = host_cpu_has(decoded->meta.isa_set) && decoded->operand_count_visible &&
                    (is_register(&operands[0], OPERAND_VECTOR) || is_register(&operands[0], OPERAND_MASK));
    for (size_t i = 1; is_plain && i < decoded->operand_count; i++)
        is_plain = is_plain_source(&operands[i]);
    return is_plain;
}

/* Each operand gets the register of its position, so one copy serves every choice of registers. */
static void use_frame(ZydisEncoderRequest *request, const ZydisDecodedOperand *operands)
{
    request->prefixes = 0;
    request->address_size_hint = ZYDIS_ADDRESS_SIZE_HINT_NONE;
    for (uint8_t i = 0, number = 1; i < request->operand_count; i++) {
        ZydisEncoderOperand *operand = &request->operands[i];
        if (operands[i].encoding == ZYDIS_OPERAND_ENCODING_MASK) {
            operand->reg.value = operand->reg.value == ZYDIS_REGISTER_K0 ? ZYDIS_REGISTER_K0 : ZYDIS_REGISTER_K1;
            continue;
        }
        if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY)
            *operand = (ZydisEncoderOperand){.type = operand->type,
                                             .mem = {.base = ZYDIS_REGISTER_RDI, .size = operand->mem.size}};
        else if (is_register(&operands[i], OPERAND_MASK))
            operand->reg.value = ZYDIS_REGISTER_K2;
        else if (is_register(&operands[i], OPERAND_VECTOR))
            operand->reg.value = ZydisRegisterEncode(ZydisRegisterGetClass(operand->reg.value), number);
        number++;
    }
}

/* The encoder may choose another encoding, which this CPU may lack. */
static bool is_same_kind(const ZydisDecodedInstruction *decoded, const uint8_t *bytes, size_t size)
{
    ZydisDecoder decoder;
    ZydisDecodedInstruction copy;
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, &copy)) && copy.length == size &&
           copy.mnemonic == decoded->mnemonic && copy.meta.isa_set == decoded->meta.isa_set &&
           copy.avx.vector_length == decoded->avx.vector_length && copy.avx.mask.mode == decoded->avx.mask.mode &&
           copy.avx.broadcast.mode == decoded->avx.broadcast.mode &&
           copy.avx.rounding.mode == decoded->avx.rounding.mode && copy.avx.has_sae == decoded->avx.has_sae;
}

uint16_t native_prepare(struct operation *operation, const ZydisDecodedInstruction *decoded,
                        const ZydisDecodedOperand *operands)
{
    ZydisEncoderRequest request;
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZyanUSize size = sizeof bytes;
    if (!qualifies(decoded, operands) || !ZYAN_SUCCESS(ZydisEncoderDecodedInstructionToEncoderRequest(
                                             decoded, operands, decoded->operand_count_visible, &request)))
        return 0;
    use_frame(&request, operands);
    if (operation->is_evex)
        request.allowed_encodings = ZYDIS_ENCODABLE_ENCODING_EVEX;
    if (!ZYAN_SUCCESS(ZydisEncoderEncodeInstruction(&request, bytes, &size)) || !is_same_kind(decoded, bytes, size))
        return 0;
    /* Without VEX or EVEX, the bytes that an instruction does not write stay, as do those under a merging mask. */
    bool keeps_bytes =
        (!operation->first_source && operands[0].size < 128) || (operation->write_mask && !operation->zeroing);
    bool reads_destination = keeps_bytes || operands[0].actions & ZYDIS_OPERAND_ACTION_MASK_READ;
    operation->variant = (uint16_t)((reads_destination ? READS_DESTINATION : 0) |
                                    (decoded->operand_count > decoded->operand_count_visible ? READS_XMM0 : 0));
    return native_code_add(bytes, size);
}

static void fill_frame(struct emulator *emulator, const struct operation *operation, struct native_frame *frame)
{
    frame->write_mask = active_lanes(emulator, operation);
    frame->vectors[1] = emulator->cpu.vectors[operation->operands[0].number];
    if (operation->variant & READS_XMM0)
        frame->vectors[0] = *read_vector_bytes(emulator, 0, 0, 16);
    for (unsigned i = !(operation->variant & READS_DESTINATION); i < operation->operand_count; i++) {
        const struct operand *operand = &operation->operands[i];
        if (operand->kind == OPERAND_VECTOR)
            frame->vectors[i + 1] = *read_vector_bytes(emulator, operand->number, 0, operand->width);
        else if (operand->kind == OPERAND_MEMORY)
            load_bytes(emulator, load_address(emulator, operation), &frame->memory, operand->size);
    }
}

bool native_run(struct emulator *emulator, const struct operation *operation, uint16_t form)
{
    const void *code = native_code_map(form);
    if (!code)
        return false;
    struct native_frame frame;
    fill_frame(emulator, operation, &frame);
    if (emulator->end)
        return true;
    /* This masks the host's exceptions. */
    uint32_t host = operation->clobbers.exceptions ? float_begin(emulator, operation) : 0;
    native_code_call(&frame, code, operation->is_evex ? 64 : operation->first_source ? 32 : 16);
    if (operation->clobbers.exceptions)
        float_end(emulator, operation, host);
    if (emulator->end)
        return true;
    const struct operand *result = &operation->operands[0];
    if (result->kind == OPERAND_MASK) {
        write_mask(emulator, result->number, frame.result_mask);
        return true;
    }
    write_vector_bytes(emulator, result->number, 0, &frame.vectors[1], result->width);
    if (operation->first_source)
        clear_vector_from(emulator, result->number, result->width);
    return true;
}
