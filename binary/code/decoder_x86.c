#include "base/text.h"
#include "binary/code/decoder.h"

#include <Zydis/Zydis.h>
#include <endian.h>
#include <string.h>

enum {
    RECENT_BITS = 11
};

/* Compilers repeat themselves, so most instructions have been decoded before. */
struct recent_instruction {
    uint64_t bytes, mask; /* the mask is 0 in an empty entry */
    struct instruction decoded;
};

struct x86_decoder {
    struct decoder interface;
    ZydisDecoder zydis, with_operands;
    uint64_t address_mask;
    struct recent_instruction recent[1 << RECENT_BITS]; /* by a hash of the first three bytes */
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

static enum instruction_work work_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_DIV:
    case ZYDIS_MNEMONIC_IDIV:
    case ZYDIS_MNEMONIC_DIVSS:
    case ZYDIS_MNEMONIC_DIVSD:
    case ZYDIS_MNEMONIC_DIVPS:
    case ZYDIS_MNEMONIC_DIVPD:
    case ZYDIS_MNEMONIC_VDIVSS:
    case ZYDIS_MNEMONIC_VDIVSD:
    case ZYDIS_MNEMONIC_VDIVPS:
    case ZYDIS_MNEMONIC_VDIVPD:
    case ZYDIS_MNEMONIC_SQRTSS:
    case ZYDIS_MNEMONIC_SQRTSD:
    case ZYDIS_MNEMONIC_SQRTPS:
    case ZYDIS_MNEMONIC_SQRTPD:
    case ZYDIS_MNEMONIC_VSQRTSS:
    case ZYDIS_MNEMONIC_VSQRTSD:
    case ZYDIS_MNEMONIC_VSQRTPS:
    case ZYDIS_MNEMONIC_VSQRTPD:
        return WORK_DIVIDE;
    case ZYDIS_MNEMONIC_LEA:
    case ZYDIS_MNEMONIC_NOP:
        return WORK_MOVE;
    default:
        break;
    }
    bool moves = decoded->meta.category == ZYDIS_CATEGORY_DATAXFER;
    if (!(decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) || decoded->raw.modrm.mod == 3)
        return moves ? WORK_MOVE : WORK_COMPUTE;
    /* Operands are not decoded, so the common stores are told by their opcodes. */
    static const uint8_t stores[] = {0x88, 0x89, 0xc6, 0xc7, 0x11, 0x13, 0x17, 0x29, 0x7f, 0xd6};
    return moves && memchr(stores, decoded->opcode, sizeof stores) ? WORK_STORE : WORK_LOAD;
}

static struct instruction decode(struct decoder *interface, const uint8_t *bytes, size_t size, uint64_t address)
{
    struct x86_decoder *decoder = (struct x86_decoder *)interface;
    uint64_t word = 0;
    bool has_word = size >= sizeof word;
    if (has_word)
        memcpy(&word, bytes, sizeof word);
    word = le64toh(word);
    struct recent_instruction *recent = &decoder->recent[(word << 40) * 0x9e3779b97f4a7c15 >> (64 - RECENT_BITS)];
    if (has_word && recent->mask && (word & recent->mask) == recent->bytes) {
        recent->decoded.address = address;
        return recent->decoded;
    }
    ZydisDecodedInstruction decoded;
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder->zydis, NULL, bytes, size, &decoded)))
        return (struct instruction){.address = address, .size = 1, .kind = INSTRUCTION_INVALID};
    struct instruction instruction = {
        .address = address, .size = decoded.length, .work = (uint8_t)work_of(&decoded), .kind = kind_of(&decoded)};
    if (decoded.raw.imm[0].is_relative) {
        instruction.target = (address + decoded.length + decoded.raw.imm[0].value.u) & decoder->address_mask;
    } else if (has_word && decoded.length <= sizeof word) {
        uint64_t mask = UINT64_MAX >> (64 - 8 * decoded.length);
        *recent = (struct recent_instruction){word & mask, mask, instruction};
    }
    return instruction;
}

/* REGISTER_ZERO unless it is a general register, or part of one. */
static uint8_t number_of(ZydisRegister name)
{
    ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, name);
    return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15 ? (uint8_t)(whole - ZYDIS_REGISTER_RAX)
                                                                      : REGISTER_ZERO;
}

static bool is_wide_register(const ZydisDecodedOperand *operand)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size >= 32 &&
           number_of(operand->reg.value) != REGISTER_ZERO;
}

/* Of an instruction whose first operand is a wide register. */
static enum counting_kind read_counting(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *source,
                                        uint64_t address, struct counting_effect *effect)
{
    bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    if (is_constant)
        effect->offset = decoded->operand_width == 32 ? (int32_t)source->imm.value.u : source->imm.value.s;
    effect->base = is_wide_register(source) ? number_of(source->reg.value) : REGISTER_ZERO;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
        return is_constant || is_wide_register(source) ? COUNTING_ASSIGN : COUNTING_NONE;
    case ZYDIS_MNEMONIC_CMP:
        return is_constant || is_wide_register(source) ? COUNTING_COMPARE : COUNTING_NONE;
    case ZYDIS_MNEMONIC_XOR:
        if (effect->base != effect->subject)
            return COUNTING_NONE;
        effect->base = REGISTER_ZERO;
        return COUNTING_ASSIGN;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        effect->base = effect->subject;
        effect->offset = decoded->mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1;
        return COUNTING_ASSIGN;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        effect->base = effect->subject;
        effect->offset *= decoded->mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1;
        return is_constant ? COUNTING_ASSIGN : COUNTING_NONE;
    case ZYDIS_MNEMONIC_LEA:
        effect->base = number_of(source->mem.base);
        effect->offset = (int64_t)((uint64_t)source->mem.disp.value +
                                   (source->mem.base == ZYDIS_REGISTER_RIP ? address + decoded->length : 0));
        return source->mem.index == ZYDIS_REGISTER_NONE ? COUNTING_ASSIGN : COUNTING_NONE;
    default:
        return COUNTING_NONE;
    }
}

static bool effect_of(struct decoder *interface, const uint8_t *bytes, size_t size, uint64_t address,
                      struct counting_effect *effect)
{
    const struct x86_decoder *decoder = (const struct x86_decoder *)interface;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT] = {0};
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder->with_operands, bytes, size, &decoded, operands)))
        return false;
    for (const ZydisDecodedOperand *each = operands; each < operands + decoded.operand_count; each++) {
        if (each->type != ZYDIS_OPERAND_TYPE_REGISTER || !(each->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE))
            continue;
        effect->sets_flags |= ZydisRegisterGetClass(each->reg.value) == ZYDIS_REGCLASS_FLAGS;
        effect->written |= number_of(each->reg.value) == REGISTER_ZERO ? 0 : 1U << number_of(each->reg.value);
    }
    if (decoded.mnemonic == ZYDIS_MNEMONIC_JZ || decoded.mnemonic == ZYDIS_MNEMONIC_JNZ) {
        effect->kind = decoded.mnemonic == ZYDIS_MNEMONIC_JZ ? COUNTING_JUMP_IF_EQUAL : COUNTING_JUMP_IF_UNEQUAL;
    } else if (is_wide_register(&operands[0])) {
        effect->subject = number_of(operands[0].reg.value);
        effect->kind = read_counting(&decoded, &operands[1], address, effect);
    }
    return true;
}

static bool start_formatter(ZydisFormatter *formatter, bool intel_syntax)
{
    static const struct {
        ZydisFormatterProperty property;
        ZyanUPointer value;
    } settings[] = {
        {ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE},
        {ZYDIS_FORMATTER_PROP_FORCE_RELATIVE_RIPREL, ZYAN_TRUE},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_ADDR_PADDING_RELATIVE, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_DISP_PADDING, ZYDIS_PADDING_DISABLED},
        {ZYDIS_FORMATTER_PROP_IMM_PADDING, ZYDIS_PADDING_DISABLED},
    };
    bool started = ZYAN_SUCCESS(
        ZydisFormatterInit(formatter, intel_syntax ? ZYDIS_FORMATTER_STYLE_INTEL : ZYDIS_FORMATTER_STYLE_ATT));
    for (size_t i = 0; started && i < COUNT_OF(settings); i++)
        started = ZYAN_SUCCESS(ZydisFormatterSetProperty(formatter, settings[i].property, settings[i].value));
    return started;
}

/* Zydis says "jnbe" where compilers and objdump say "ja". Returns the rest of the text. */
static const char *append_usual_name(const char *printed, struct buffer *text)
{
    static const char *const stems[] = {"j", "set", "cmov"};
    static const char *const conditions[][2] = {{"z ", "e "},   {"nz ", "ne "}, {"nb ", "ae "},
                                                {"nbe ", "a "}, {"nl ", "ge "}, {"nle ", "g "}};
    for (size_t i = 0; i < COUNT_OF(stems); i++)
        for (size_t j = 0; text_starts_with(printed, stems[i]) && j < COUNT_OF(conditions); j++)
            if (text_starts_with(printed + strlen(stems[i]), conditions[j][0])) {
                buffer_format(text, "%s%s", stems[i], conditions[j][1]);
                return printed + strlen(stems[i]) + strlen(conditions[j][0]);
            }
    return printed;
}

static const char *integer_suffix(uint16_t bits)
{
    return bits == 8 ? "b" : bits == 16 ? "w" : bits == 32 ? "l" : "q";
}

/* To an assembler "fldl" loads 64 bits, and "fildl" 32. */
static const char *x87_suffix(const ZydisDecodedOperand *memory)
{
    switch (memory->element_type) {
    case ZYDIS_ELEMENT_TYPE_FLOAT32:
        return "s";
    case ZYDIS_ELEMENT_TYPE_FLOAT64:
        return "l";
    case ZYDIS_ELEMENT_TYPE_FLOAT80:
        return "t";
    default:
        return memory->size == 16 ? "s" : memory->size == 32 ? "l" : "ll";
    }
}

static bool is_arithmetic(const ZydisDecodedInstruction *decoded)
{
    return decoded->meta.category == ZYDIS_CATEGORY_BINARY || decoded->meta.category == ZYDIS_CATEGORY_LOGICAL;
}

/* Zydis has "movssl" for movss and "inc" for incl. Appends AT&T's name where it differs, and returns the rest. */
static const char *append_att_name(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands,
                                   const char *printed, struct buffer *text)
{
    const char *name = ZydisMnemonicGetString(decoded->mnemonic);
    if (!text_starts_with(printed, name))
        return printed;
    const ZydisDecodedOperand *memory = NULL;
    bool has_vector = false;
    for (const ZydisDecodedOperand *each = operands; each < operands + decoded->operand_count_visible; each++) {
        ZydisRegisterClass kind =
            each->type == ZYDIS_OPERAND_TYPE_REGISTER ? ZydisRegisterGetClass(each->reg.value) : ZYDIS_REGCLASS_INVALID;
        has_vector |= kind >= ZYDIS_REGCLASS_MMX && kind <= ZYDIS_REGCLASS_ZMM;
        memory = each->type == ZYDIS_OPERAND_TYPE_MEMORY ? each : memory;
    }
    bool is_x87 =
        memory && name[0] == 'f' &&
        (name[1] == 'i' || memory->element_type == ZYDIS_ELEMENT_TYPE_FLOAT32 ||
         memory->element_type == ZYDIS_ELEMENT_TYPE_FLOAT64 || memory->element_type == ZYDIS_ELEMENT_TYPE_FLOAT80);
    /* Only its suffix tells how much these read. */
    bool needs_suffix = strstr(name, "si2s") || text_starts_with(name, "vcvtpd2") || text_starts_with(name, "vcvttpd2");
    if (text_starts_with(name, "movsx") || text_starts_with(name, "movzx"))
        buffer_format(text, "%.4s%s%s", name, integer_suffix(operands[1].size), integer_suffix(operands[0].size));
    else if (is_x87)
        buffer_format(text, "%s%s", name, x87_suffix(memory));
    else if (memory && decoded->operand_count_visible == 1 && is_arithmetic(decoded))
        buffer_format(text, "%s%s", name, integer_suffix(memory->size));
    else if (has_vector && !needs_suffix)
        buffer_text(text, name);
    else
        return printed;
    return printed + strcspn(printed, " ");
}

static bool print(struct decoder *interface, const uint8_t *bytes, size_t size, uint64_t address, bool intel_syntax,
                  struct buffer *text)
{
    const struct x86_decoder *decoder = (const struct x86_decoder *)interface;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    ZydisFormatter formatter;
    char printed[256];
    if (!ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder->with_operands, bytes, size, &decoded, operands)) ||
        !start_formatter(&formatter, intel_syntax) ||
        !ZYAN_SUCCESS(ZydisFormatterFormatInstruction(&formatter, &decoded, operands, decoded.operand_count_visible,
                                                      printed, sizeof printed, address, NULL)))
        return false;
    const char *rest = append_usual_name(printed, text);
    if (!intel_syntax && rest == printed)
        rest = append_att_name(&decoded, operands, printed, text);
    const char *operand = strrchr(rest, ' ');
    enum instruction_kind kind = kind_of(&decoded);
    /* Zydis leaves out AT&T's mark of an indirect branch. */
    if (!intel_syntax && operand && !strchr(rest, '*') &&
        (kind == INSTRUCTION_INDIRECT_JUMP || kind == INSTRUCTION_INDIRECT_CALL))
        buffer_format(text, "%.*s *%s", (int)(operand - rest), rest, operand + 1);
    else
        buffer_text(text, rest);
    return true;
}

struct error *x86_decoder_create(bool is_64_bit, struct decoder **decoder)
{
    struct x86_decoder state = {.interface = {.decode = decode, .print = print, .effect = effect_of},
                                .address_mask = is_64_bit ? UINT64_MAX : UINT32_MAX};
    ZydisMachineMode mode = is_64_bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LEGACY_32;
    if (!ZYAN_SUCCESS(ZydisDecoderInit(&state.zydis, mode, is_64_bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32)))
        return error_new("cannot start the x86 instruction decoder");
    state.with_operands = state.zydis;
    /* Control flow needs no operands. A build of Zydis that refuses this mode is only slower. */
    (void)ZydisDecoderEnableMode(&state.zydis, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
    *decoder = memory_copy(&state, sizeof state);
    return NULL;
}
