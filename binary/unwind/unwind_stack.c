#include "binary/unwind/unwind_stack.h"

#include <dwarf.h>
#include <string.h>

enum {
    MOST_OPERANDS = 16,
    AARCH64_ADDRESS_BITS = 48, /* those above may hold a signature */
};

struct operands {
    uint64_t values[MOST_OPERANDS];
    size_t count;
};

static bool read_register(const struct unwind_state *state, uint64_t number, uint64_t *value)
{
    if (number > UNWIND_CFA || !(state->known >> number & 1))
        return false;
    *value = state->registers[number];
    return true;
}

static bool read_stack(const struct unwind_state *state, uint64_t address, uint64_t *value)
{
    uint64_t offset = address - state->stack_start;
    if (offset >= state->stack_size || state->stack_size - offset < sizeof *value)
        return false;
    memcpy(value, state->stack + offset, sizeof *value);
    return true;
}

static bool combine(uint64_t atom, uint64_t *left, uint64_t right)
{
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_minus:
        *left -= right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left = right < 64 ? *left << right : 0;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

static bool push(struct operands *operands, uint64_t value)
{
    if (operands->count == MOST_OPERANDS)
        return false;
    operands->values[operands->count++] = value;
    return true;
}

/* The operations that linkers, compilers and hand-written assembly use in frame rules. */
static bool operate(const struct unwind_state *state, const struct unwind_operation *step, struct operands *operands)
{
    uint64_t atom = step->atom, value;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(operands, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(operands, step->first);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return read_register(state, atom - DW_OP_breg0, &value) && push(operands, value + step->first);
    if (atom == DW_OP_bregx)
        return read_register(state, step->first, &value) && push(operands, value + step->second);
    if (atom == DW_OP_call_frame_cfa)
        return read_register(state, UNWIND_CFA, &value) && push(operands, value);
    if (!operands->count)
        return false;
    uint64_t *top = &operands->values[operands->count - 1];
    if (atom == DW_OP_deref)
        return read_stack(state, *top, top);
    if (atom == DW_OP_plus_uconst)
        return combine(DW_OP_plus, top, step->first);
    operands->count--;
    return atom == DW_OP_drop || (operands->count && combine(atom, top - 1, *top));
}

static bool evaluate(const struct unwind_state *state, const struct unwind_rule *rule,
                     const struct unwind_formula *formula, uint64_t *value)
{
    if (formula->operation_count) {
        struct operands operands = {0};
        for (size_t i = 0; i < formula->operation_count; i++)
            if (!operate(state, &rule->operations[(size_t)formula->offset + i], &operands))
                return false;
        if (!operands.count)
            return false;
        *value = operands.values[operands.count - 1];
    } else if (read_register(state, formula->base, value)) {
        *value += (uint64_t)(int64_t)formula->offset;
    } else {
        return false;
    }
    if (!formula->is_address)
        return true;
    /* Rules go on naming a register's slot after an epilogue has popped it. */
    if (*value < state->stack_start && formula->target != state->machine->program_counter)
        return read_register(state, formula->target, value);
    return read_stack(state, *value, value);
}

/* Turns the state into the caller's. */
static bool step_by_rule(struct unwind_state *state, const struct unwind_rule *rule)
{
    uint64_t values[UNWIND_REGISTERS + 1];
    bool found[UNWIND_REGISTERS + 1];
    state->known &= ~(UINT64_C(1) << UNWIND_CFA);
    if (!evaluate(state, rule, &rule->formulas[0], &values[0]))
        return false;
    unwind_state_set(state, UNWIND_CFA, values[0]);
    for (size_t i = 1; i < rule->count; i++)
        found[i] = evaluate(state, rule, &rule->formulas[i], &values[i]);
    unwind_state_set(state, state->machine->stack_pointer, values[0]);
    for (size_t i = 1; i < rule->count; i++)
        if (found[i])
            unwind_state_set(state, rule->formulas[i].target, values[i]);
        else
            state->known &= ~(UINT64_C(1) << rule->formulas[i].target);
    return true;
}

static bool step_by_frame_pointer(struct unwind_state *state)
{
    const struct unwind_machine *machine = state->machine;
    uint64_t frame, outer, address;
    if (!read_register(state, machine->frame_pointer, &frame) || frame < state->registers[machine->stack_pointer] ||
        frame % sizeof frame || !read_stack(state, frame, &outer) || !read_stack(state, frame + sizeof frame, &address))
        return false;
    unwind_state_set(state, machine->frame_pointer, outer);
    unwind_state_set(state, machine->return_address, address);
    unwind_state_set(state, machine->stack_pointer, frame + 2 * sizeof frame);
    return true;
}

static bool take_return_address(struct unwind_state *state, uint64_t *address)
{
    if (!read_register(state, state->machine->return_address, address))
        return false;
    if (state->machine == &unwind_aarch64)
        *address &= (UINT64_C(1) << AARCH64_ADDRESS_BITS) - 1;
    unwind_state_set(state, state->machine->program_counter, *address);
    return true;
}

bool unwind_stack(const struct unwind_state *start, struct unwind_space space, size_t most, u64_vector *frames)
{
    struct unwind_state state = *start;
    const struct unwind_machine *machine = state.machine;
    uint64_t address = state.registers[machine->program_counter], caller, frame;
    struct unwind_place place = space.find(space.context, address);
    VECTOR_PUSH(frames, address);
    for (bool came_by_frame_pointer = false, has_called = false;; address = caller) {
        struct unwind_rule rule =
            place.table ? unwind_table_find(place.table, machine, place.offset) : (struct unwind_rule){0};
        bool has_rule = rule.kind != UNWIND_NO_RULE;
        /* No call is one byte long. Go puts such a return address, into runtime.goexit, at the root of each stack. */
        bool is_planted = has_called && rule.kind == UNWIND_CALL && rule.starts_here;
        /* A chain of frame pointers ends in 0. */
        if (rule.kind == UNWIND_OUTERMOST || is_planted ||
            (!has_rule && came_by_frame_pointer && read_register(&state, machine->frame_pointer, &frame) && !frame))
            return true;
        uint64_t stack_pointer = state.registers[machine->stack_pointer];
        if (frames->count >= most || !(has_rule ? step_by_rule(&state, &rule) : step_by_frame_pointer(&state)) ||
            !take_return_address(&state, &caller) ||
            (caller == address && state.registers[machine->stack_pointer] == stack_pointer))
            return false;
        uint64_t after = caller + (rule.kind == UNWIND_SIGNAL);
        place = space.find(space.context, after - 1);
        if (!place.is_code)
            return false;
        VECTOR_PUSH(frames, after);
        came_by_frame_pointer = !has_rule;
        has_called = rule.kind != UNWIND_SIGNAL;
    }
}
