#include "binary/unwind/stack_effect.h"

#include <Zydis/Zydis.h>

enum {
    WORD = sizeof(uint64_t),
    SHORTEST_CALL = 2,
    LONGEST_CALL = 8,
};

static enum instruction_kind kind_of(const ZydisDecodedInstruction *decoded)
{
    bool is_direct = decoded->raw.imm[0].is_relative;
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_NOP:
        return INSTRUCTION_PADDING;
    case ZYDIS_MNEMONIC_UD2:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_HLT:
        return INSTRUCTION_TRAP;
    case ZYDIS_MNEMONIC_JMP:
        return is_direct ? INSTRUCTION_JUMP : INSTRUCTION_INDIRECT_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return is_direct ? INSTRUCTION_CALL : INSTRUCTION_INDIRECT_CALL;
    case ZYDIS_MNEMONIC_RET:
        return INSTRUCTION_RETURN;
    default:
        return is_direct ? INSTRUCTION_CONDITIONAL : INSTRUCTION_PLAIN;
    }
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool is_offset_from(const ZydisDecodedOperand *operand, ZydisRegister base)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == base &&
           operand->mem.index == ZYDIS_REGISTER_NONE;
}

static bool writes(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands, ZydisRegister name)
{
    for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded->operand_count; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE &&
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) == name)
            return true;
    return false;
}

static bool uses_frame(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
    for (const ZydisDecodedOperand *operand = operands; operand < operands + decoded->operand_count; operand++)
        if (is_offset_from(operand, ZYDIS_REGISTER_RBP) && operand->mem.disp.value < 0 && operand->actions)
            return true;
    return false;
}

static struct stack_effect stack_pointer_effect(const ZydisDecodedInstruction *decoded,
                                                const ZydisDecodedOperand *operands)
{
    const ZydisDecodedOperand *source = &operands[1];
    ZydisMnemonic name = decoded->mnemonic;
    bool is_frame = is_register(operands, ZYDIS_REGISTER_RBP), is_stack = is_register(operands, ZYDIS_REGISTER_RSP);
    if ((name == ZYDIS_MNEMONIC_PUSH || name == ZYDIS_MNEMONIC_PUSHFQ) && decoded->operand_width == 64)
        return (struct stack_effect){.action = is_frame ? STACK_SAVE_FRAME : STACK_KEEP, .growth = WORD, .slot = -WORD};
    if (((name == ZYDIS_MNEMONIC_POP && !is_stack) || name == ZYDIS_MNEMONIC_POPFQ) && decoded->operand_width == 64)
        return (struct stack_effect){.action = is_frame ? STACK_LOAD_FRAME : STACK_KEEP, .growth = -WORD};
    if (is_stack && (name == ZYDIS_MNEMONIC_ADD || name == ZYDIS_MNEMONIC_SUB) &&
        source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        return (struct stack_effect){.growth = name == ZYDIS_MNEMONIC_SUB ? source->imm.value.s : -source->imm.value.s};
    if (name == ZYDIS_MNEMONIC_LEA && is_offset_from(source, ZYDIS_REGISTER_RSP))
        return (struct stack_effect){.growth = -source->mem.disp.value};
    bool leaves = name == ZYDIS_MNEMONIC_LEAVE ||
                  (name == ZYDIS_MNEMONIC_LEA && is_offset_from(source, ZYDIS_REGISTER_RBP)) ||
                  (name == ZYDIS_MNEMONIC_MOV && is_register(source, ZYDIS_REGISTER_RBP));
    return (struct stack_effect){.action = leaves ? STACK_LEAVE : STACK_LOSE};
}

static struct stack_effect effect_of(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
    if (writes(decoded, operands, ZYDIS_REGISTER_RSP))
        return stack_pointer_effect(decoded, operands);
    const ZydisDecodedOperand *source = &operands[1];
    if (decoded->mnemonic == ZYDIS_MNEMONIC_MOV) {
        bool is_frame = is_register(operands, ZYDIS_REGISTER_RBP);
        if (is_frame && is_register(source, ZYDIS_REGISTER_RSP))
            return (struct stack_effect){.action = STACK_SET_FRAME};
        if (is_frame && is_offset_from(source, ZYDIS_REGISTER_RSP))
            return (struct stack_effect){.action = STACK_LOAD_FRAME, .slot = source->mem.disp.value};
        if (is_register(source, ZYDIS_REGISTER_RBP) && is_offset_from(operands, ZYDIS_REGISTER_RSP))
            return (struct stack_effect){.action = STACK_SAVE_FRAME, .slot = operands->mem.disp.value};
    }
    return (struct stack_effect){.action = writes(decoded, operands, ZYDIS_REGISTER_RBP) ? STACK_LOSE_FRAME
                                           : uses_frame(decoded, operands)               ? STACK_USE_FRAME
                                                                                         : STACK_KEEP};
}

struct stack_effect stack_effect_at(struct memory_reader code, uint64_t address)
{
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
    size_t size = code.read(code.context, address, bytes, sizeof bytes);
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
    if (!size || !ZYAN_SUCCESS(ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, &decoded, operands)))
        return (struct stack_effect){.kind = INSTRUCTION_INVALID};
    enum instruction_kind kind = kind_of(&decoded);
    struct stack_effect effect = kind == INSTRUCTION_PLAIN ? effect_of(&decoded, operands) : (struct stack_effect){0};
    effect.kind = kind;
    effect.next = address + decoded.length;
    effect.target = effect.next + decoded.raw.imm[0].value.u;
    return effect;
}

bool may_follow_call(struct memory_reader code, uint64_t address)
{
    uint8_t last;
    if (!code.read(code.context, address - 1, &last, 1))
        return true;
    for (uint64_t size = SHORTEST_CALL; size <= LONGEST_CALL; size++) {
        struct stack_effect effect = stack_effect_at(code, address - size);
        if ((effect.kind == INSTRUCTION_CALL || effect.kind == INSTRUCTION_INDIRECT_CALL) && effect.next == address)
            return true;
    }
    return false;
}
