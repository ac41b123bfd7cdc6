#include "collect/lookahead/operation.h"

#include "collect/lookahead/host_cpu.h"
#include "collect/lookahead/instructions/families.h"
#include "collect/lookahead/unhandled.h"
#include "collect/lookahead/world.h"

#include <pthread.h>

/* The second half is for string instructions, as movsd and cmpsd also name SSE instructions. */
static const struct instruction_row *rows[2][ZYDIS_MNEMONIC_MAX_VALUE + 1];
static ZydisDecoder decoder;

static void set_up(void)
{
    host_cpu_examine();
    world_find_vdso();
    pace_index_costs();
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    for (const struct instruction_row *const *family = instruction_families; *family; family++)
        for (const struct instruction_row *row = *family; row->run; row++)
            rows[*family == string_rows][row->mnemonic] = row;
}

struct operand register_operand(ZydisRegister name)
{
    struct operand operand = {.number = (uint8_t)ZydisRegisterGetId(name),
                              .width = (uint8_t)(ZydisRegisterGetWidth(ZYDIS_MACHINE_MODE_LONG_64, name) / 8)};
    switch (ZydisRegisterGetClass(name)) {
    case ZYDIS_REGCLASS_GPR8:
        /* Zydis counts al to bl, ah to bh, then spl on. */
        operand.kind = name >= ZYDIS_REGISTER_AH && name <= ZYDIS_REGISTER_BH ? OPERAND_HIGH_BYTE : OPERAND_GPR;
        operand.number = (uint8_t)(operand.number - (name >= ZYDIS_REGISTER_AH ? 4 : 0));
        break;
    case ZYDIS_REGCLASS_GPR16:
    case ZYDIS_REGCLASS_GPR32:
    case ZYDIS_REGCLASS_GPR64:
        operand.kind = OPERAND_GPR;
        break;
    case ZYDIS_REGCLASS_XMM:
    case ZYDIS_REGCLASS_YMM:
    case ZYDIS_REGCLASS_ZMM:
        operand.kind = OPERAND_VECTOR;
        break;
    case ZYDIS_REGCLASS_MASK:
        operand.kind = OPERAND_MASK;
        break;
    default:
        operand.kind = OPERAND_NONE;
    }
    return operand;
}

static struct memory_operand memory_operand(const ZydisDecodedInstruction *decoded,
                                            const ZydisDecodedOperandMem *source)
{
    struct operand base = register_operand(source->base), index = register_operand(source->index);
    /* This form has a displacement and no base, but with 32-bit addresses Zydis 4.0 reads it as r13d. */
    bool misread = source->base == ZYDIS_REGISTER_R13D && decoded->raw.modrm.mod == 0;
    bool segmented = source->type != ZYDIS_MEMOP_TYPE_AGEN;
    return (struct memory_operand){
        .displacement = misread ? decoded->raw.disp.value : source->disp.value,
        .base = base.kind == OPERAND_GPR && !misread ? base.number : GPR_ZERO,
        .index = index.kind == OPERAND_GPR ? index.number : GPR_ZERO,
        .segment = segmented && source->segment == ZYDIS_REGISTER_FS   ? GPR_FS_BASE
                   : segmented && source->segment == ZYDIS_REGISTER_GS ? GPR_GS_BASE
                                                                       : GPR_ZERO,
        .scale = source->scale,
        .from_rip = source->base == ZYDIS_REGISTER_RIP || source->base == ZYDIS_REGISTER_EIP,
        .is_32_bit = decoded->address_width == 32,
        .vector_index = index.kind == OPERAND_VECTOR ? index : (struct operand){0},
    };
}

/* False if an operand is of a kind that no handler takes: MMX, segment and control registers. */
static bool take_operands(struct operation *operation, const ZydisDecodedInstruction *decoded,
                          const ZydisDecodedOperand *operands)
{
    bool supported = true, has_immediate = false;
    for (const ZydisDecodedOperand *source = operands; source < operands + decoded->operand_count_visible; source++) {
        if (source->encoding == ZYDIS_OPERAND_ENCODING_MASK)
            continue;
        struct operand operand = {0};
        if (source->type == ZYDIS_OPERAND_TYPE_REGISTER) {
            operand = register_operand(source->reg.value);
        } else if (source->type == ZYDIS_OPERAND_TYPE_MEMORY) {
            operand.kind = OPERAND_MEMORY;
            operation->memory = memory_operand(decoded, &source->mem);
        } else if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
            operand.kind = OPERAND_IMMEDIATE;
            operation->immediate = has_immediate ? operation->immediate : source->imm.value.u;
            has_immediate = true;
        }
        operand.size = (uint8_t)MIN_OF(source->size / 8, VECTOR_BYTES);
        supported &= operand.kind != OPERAND_NONE && operation->operand_count < MOST_OPERANDS;
        if (operation->operand_count < MOST_OPERANDS)
            operation->operands[operation->operand_count++] = operand;
    }
    return supported;
}

static struct operation describe(const ZydisDecodedInstruction *decoded)
{
    bool is_evex = decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX;
    bool is_masked = is_evex && decoded->avx.mask.reg > ZYDIS_REGISTER_K0 && decoded->avx.mask.reg <= ZYDIS_REGISTER_K7;
    return (struct operation){
        .mnemonic = (uint16_t)decoded->mnemonic,
        .length = decoded->length,
        .operand_size = decoded->operand_width / 8,
        .vector_size = (uint8_t)MAX_OF(decoded->avx.vector_length / 8, 16),
        .first_source = decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY,
        .write_mask = is_masked ? (uint8_t)(decoded->avx.mask.reg - ZYDIS_REGISTER_K0) : 0,
        .zeroing = is_evex && decoded->raw.evex.z,
        .broadcast =
            is_evex && decoded->avx.broadcast.mode != ZYDIS_BROADCAST_MODE_INVALID && !decoded->avx.broadcast.is_static,
        .is_evex = is_evex,
        .ends_block = decoded->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE,
    };
}

bool operation_decode_fully(struct operation *operation, ZydisDecodedInstruction *decoded, const uint8_t *bytes,
                            size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, decoded, operands)))
        return false;
    *operation = describe(decoded);
    operation->dependencies = pace_describe(decoded, operands);
    bool supported = take_operands(operation, decoded, operands) || decoded->meta.category == ZYDIS_CATEGORY_X87_ALU ||
                     decoded->meta.category == ZYDIS_CATEGORY_FCMOV;
    supported &= decoded->meta.branch_type != ZYDIS_BRANCH_TYPE_FAR &&
                 decoded->encoding != ZYDIS_INSTRUCTION_ENCODING_MVEX &&
                 !(decoded->attributes & ZYDIS_ATTRIB_IS_PRIVILEGED);

    /* Intel ignores an operand-size prefix on a conditional jump, and AMD obeys it. */
    supported &=
        decoded->meta.category != ZYDIS_CATEGORY_COND_BR || !(decoded->attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE);

    const struct instruction_row *row = rows[decoded->meta.category == ZYDIS_CATEGORY_STRINGOP][decoded->mnemonic];
    if (row && supported) {
        struct operation handled = *operation;
        handled.run = row->run;
        handled.variant = row->variant;
        handled.element_size = row->element_size;
        if (!row->prepare || row->prepare(&handled, decoded)) {
            *operation = handled;
            return true;
        }
    }
    unhandled_prepare(operation, decoded, operands);
    return true;
}

bool operation_decode(struct operation *operation, const uint8_t *bytes, size_t size)
{
    ZydisDecodedInstruction decoded;
    return operation_decode_fully(operation, &decoded, bytes, size);
}
