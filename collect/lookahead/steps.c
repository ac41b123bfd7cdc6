#include "collect/lookahead/steps.h"

#include "collect/lookahead/access.h"

static bool is_wide_gpr(const struct operand *operand)
{
    return operand->kind == OPERAND_GPR && operand->width >= 4;
}

static bool fit(int32_t *field, uint64_t value)
{
    *field = (int32_t)value;
    return (uint64_t)(int64_t)*field == value;
}

static enum step_write write_low(unsigned size)
{
    return size == 8 ? WRITE_ALL : (enum step_write)(WRITE_LOW_1 + __builtin_ctz(size));
}

static enum step_write write_only(unsigned size)
{
    return size == 8 ? WRITE_ALL : (enum step_write)(WRITE_ONLY_1 + __builtin_ctz(size));
}

static enum step_write write_to(const struct operand *operand)
{
    return is_wide_gpr(operand) ? write_only(operand->width) : write_low(operand->size);
}

static bool take_sum(struct step *step, const struct operation *operation, unsigned index)
{
    const struct operand *operand = &operation->operands[index];
    const struct memory_operand *memory = &operation->memory;
    if (operand->kind == OPERAND_IMMEDIATE)
        return fit(&step->displacement,
                   operation->operand_size == 8 ? operation->immediate : (uint64_t)(int32_t)operation->immediate);
    if (operand->kind == OPERAND_GPR) {
        step->base = operand->number;
        return true;
    }
    step->base = memory->from_rip ? STEP_BLOCK_START : memory->base;
    step->index = memory->index;
    step->scale = (uint8_t)__builtin_ctz(MAX_OF(memory->scale, 1u));
    return operand->kind == OPERAND_MEMORY && !memory->is_32_bit && memory->segment == GPR_ZERO &&
           fit(&step->displacement, (uint64_t)memory->displacement + (memory->from_rip ? step->end : 0));
}

static bool take_value(struct step *step, const struct operation *operation, unsigned index)
{
    const struct operand *operand = &operation->operands[index];
    if (operand->kind == OPERAND_GPR)
        step->gpr = operand->number;
    else if (operand->kind == OPERAND_IMMEDIATE)
        step->immediate = (int32_t)operation->immediate;
    return operand->kind == OPERAND_GPR || operand->kind == OPERAND_IMMEDIATE;
}

static bool take_two_operands(struct step *step, const struct operation *operation)
{
    bool is_to_memory = operation->operands[0].kind == OPERAND_MEMORY;
    step->write = write_to(&operation->operands[0]);
    return take_value(step, operation, is_to_memory) && take_sum(step, operation, !is_to_memory);
}

static bool make_move(struct step *step, const struct operation *operation)
{
    const struct operand *to = &operation->operands[0], *from = &operation->operands[1];
    bool loads = from->kind == OPERAND_MEMORY && operation->mnemonic != ZYDIS_MNEMONIC_LEA;
    step->kind = to->kind == OPERAND_MEMORY ? STEP_STORE : loads ? STEP_LOAD : STEP_MOVE;
    if (!take_two_operands(step, operation))
        return false;
    if (operation->mnemonic == ZYDIS_MNEMONIC_MOVZX)
        step->write = write_only(from->size);
    else if (operation->mnemonic == ZYDIS_MNEMONIC_MOVSX || operation->mnemonic == ZYDIS_MNEMONIC_MOVSXD)
        step->spare = (uint8_t)spare_bits(from->size);
    if (step->write == WRITE_ALL && !step->spare && step->index == GPR_ZERO)
        step->kind += STEP_MOVE_WORD - STEP_MOVE;
    return to->kind == OPERAND_MEMORY || is_wide_gpr(to);
}

static bool make_alu(struct step *step, const struct operation *operation, enum step_alu alu)
{
    enum step_operands operands = operation->operands[0].kind == OPERAND_MEMORY   ? ALU_TO_MEMORY
                                  : operation->operands[1].kind == OPERAND_MEMORY ? ALU_FROM_MEMORY
                                                                                  : ALU_ON_SUM;
    step->kind = (enum step_kind)STEP_ALU_KIND(alu, operation->operand_size, operands);
    return operation->operand_size != 2 && take_two_operands(step, operation);
}

static bool make_branch(struct step *step, const struct operation *operation, enum step_kind kind)
{
    const struct operand *target = &operation->operands[0];
    step->kind = kind;
    if (kind == STEP_RETURN)
        return target->kind == OPERAND_NONE;
    /* A target in memory is marked by how it is read. */
    step->write = target->kind == OPERAND_MEMORY ? WRITE_ALL : WRITE_NOTHING;
    if (target->kind != OPERAND_IMMEDIATE)
        return take_sum(step, operation, 0);
    step->base = STEP_BLOCK_START;
    return fit(&step->displacement, step->end + operation->immediate);
}

static bool make_conditional_jump(struct step *step, const struct operation *operation)
{
    step->scale = (uint8_t)operation->variant;
    return make_branch(step, operation, STEP_JUMP_IF);
}

static bool make_step(struct step *step, const struct operation *operation)
{
    switch (operation->mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVZX:
    case ZYDIS_MNEMONIC_MOVSX:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_LEA:
        return make_move(step, operation);
    case ZYDIS_MNEMONIC_ADD:
        return make_alu(step, operation, ALU_ADD);
    case ZYDIS_MNEMONIC_SUB:
        return make_alu(step, operation, ALU_SUBTRACT);
    case ZYDIS_MNEMONIC_CMP:
        return make_alu(step, operation, ALU_COMPARE);
    case ZYDIS_MNEMONIC_AND:
        return make_alu(step, operation, ALU_AND);
    case ZYDIS_MNEMONIC_TEST:
        return make_alu(step, operation, ALU_TEST);
    case ZYDIS_MNEMONIC_OR:
        return make_alu(step, operation, ALU_OR);
    case ZYDIS_MNEMONIC_XOR:
        return make_alu(step, operation, ALU_XOR);
    case ZYDIS_MNEMONIC_PUSH:
    case ZYDIS_MNEMONIC_POP:
        step->kind = operation->mnemonic == ZYDIS_MNEMONIC_PUSH ? STEP_PUSH : STEP_POP;
        return operation->operand_size == 8 && take_value(step, operation, 0);
    case ZYDIS_MNEMONIC_JMP:
        return make_branch(step, operation, STEP_JUMP);
    case ZYDIS_MNEMONIC_CALL:
        return make_branch(step, operation, STEP_CALL);
    case ZYDIS_MNEMONIC_RET:
        return make_branch(step, operation, STEP_RETURN);
    case ZYDIS_MNEMONIC_JECXZ:
    case ZYDIS_MNEMONIC_JRCXZ:
        return false;
    default:
        return operation->mnemonic >= ZYDIS_MNEMONIC_JB && operation->mnemonic <= ZYDIS_MNEMONIC_JZ &&
               make_conditional_jump(step, operation);
    }
}

size_t steps_make(struct step *steps, const struct operation *operations, size_t count, uint16_t *gprs)
{
    struct step *step = steps;
    uint32_t used = 0;
    uint16_t end = 0;
    for (size_t number = 0; number < count; number++) {
        const struct operation *operation = &operations[number];
        bool is_handled = operation_is_handled(operation);
        end += operation->length;
        if (is_handled && (operation->mnemonic == ZYDIS_MNEMONIC_NOP || operation->mnemonic == ZYDIS_MNEMONIC_ENDBR64))
            continue;
        *step = (struct step){.number = (uint8_t)number,
                              .start = end - operation->length,
                              .end = end,
                              .gpr = GPR_ZERO,
                              .base = GPR_ZERO,
                              .index = GPR_ZERO};
        if (is_handled && make_step(step, operation))
            used |= step_gprs(step);
        else
            step->kind = STEP_HANDLER;
        step++;
    }
    *step++ = (struct step){.kind = STEP_END, .end = end};
    *gprs = (uint16_t)used;
    return (size_t)(step - steps);
}
