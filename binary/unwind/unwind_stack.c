#include "binary/unwind/unwind_stack.h"

#include <dwarf.h>
#include <string.h>

enum {
    MOST_OPERANDS = 16,
    X86_RBX = 3,
    X86_R13 = 13,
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

bool unwind_return_by_rule(const struct unwind_state *state, const struct unwind_rule *rule, uint64_t *address)
{
    struct unwind_state caller = *state;
    return step_by_rule(&caller, rule) && take_return_address(&caller, address);
}

bool unwind_return_by_formula(const struct unwind_state *state, const struct unwind_formula *formula, uint64_t *address)
{
    struct unwind_state caller = *state;
    if (formula->operation_count || !evaluate(state, &(struct unwind_rule){0}, formula, address))
        return false;
    unwind_state_set(&caller, state->machine->return_address, *address);
    return take_return_address(&caller, address);
}

/* One frame of a walk. */
struct walk {
    struct unwind_state state;
    struct unwind_space space;
    struct unwind_place place;
    uint64_t address;
    bool has_called, came_by_frame_pointer;
    bool is_in_doubt; /* some step may have passed over callers */
};

static bool is_known(const struct unwind_state *state, unsigned number)
{
    return state->known >> number & 1;
}

static struct frame_shape shape_at(const struct walk *walk, uint64_t address, bool has_called,
                                   struct unwind_place place)
{
    const struct unwind_code *code = walk->space.code;
    return code && place.is_code
               ? code->shape_at(code->context, address, has_called ? FRAME_CALLING : FRAME_INTERRUPTED, !place.table)
               : (struct frame_shape){0};
}

/* Whether a step that no rule vouches for has found a return address. HotSpot's interpreter pushes its own. */
static bool has_return_address(const struct walk *walk, const struct unwind_state *caller)
{
    uint64_t address;
    if (!read_register(caller, caller->machine->return_address, &address))
        return false;
    struct unwind_place place = walk->space.find(walk->space.context, address - 1);
    if (!place.is_code)
        return false;
    if (place.table && unwind_table_find(place.table, caller->machine, place.offset).kind == UNWIND_SIGNAL)
        return true;
    return walk->space.code->may_follow_call(walk->space.code->context, address) ||
           (!place.table && shape_at(walk, address, true, place).kind == FRAME_INTERPRETED);
}

/* A thread that was found blocked has no frame pointer until some function is seen to have saved it. */
static bool step_by_rule_and_prologue(struct walk *walk)
{
    const struct unwind_machine *machine = walk->state.machine;
    const struct unwind_code *code = walk->space.code;
    uint64_t bias = walk->place.offset - (walk->address - walk->has_called);
    struct frame_growth growth = code->growth_at(code->context, walk->place.table, bias, walk->address);
    if (!growth.is_known)
        return false;
    unwind_state_set(&walk->state, machine->frame_pointer,
                     walk->state.registers[machine->stack_pointer] + (uint64_t)growth.bytes);
    struct unwind_rule rule = unwind_table_find(walk->place.table, machine, walk->place.offset);
    return step_by_rule(&walk->state, &rule) && has_return_address(walk, &walk->state);
}

static bool step_with_rule(struct walk *walk, const struct unwind_rule *rule)
{
    unsigned frame_pointer = walk->state.machine->frame_pointer;
    walk->came_by_frame_pointer = false;
    bool lacks_base = !rule->formulas->operation_count && rule->formulas->base == frame_pointer &&
                      !is_known(&walk->state, frame_pointer);
    return lacks_base && walk->space.code ? step_by_rule_and_prologue(walk) : step_by_rule(&walk->state, rule);
}

/* Changes nothing if it fails. */
static bool step_by_size(struct walk *walk, struct frame_shape shape)
{
    struct unwind_state caller = walk->state;
    const struct unwind_machine *machine = caller.machine;
    uint64_t top = caller.registers[machine->stack_pointer], end = top + (uint64_t)shape.size, value;
    uint64_t slot = top + (uint64_t)shape.saved_frame;
    if (!read_stack(&caller, end - sizeof value, &value))
        return false;
    unwind_state_set(&caller, machine->return_address, value);
    unwind_state_set(&caller, machine->stack_pointer, end);
    if (shape.saved_frame >= 0 && read_stack(&caller, slot, &value))
        unwind_state_set(&caller, machine->frame_pointer, value);
    else if (shape.saved_frame != FRAME_POINTER_KEPT)
        caller.known &= ~(UINT64_C(1) << machine->frame_pointer);
    if (!has_return_address(walk, &caller))
        return false;
    walk->came_by_frame_pointer = shape.saved_frame >= 0 && slot == walk->state.registers[machine->frame_pointer];
    walk->state = caller;
    return true;
}

/* While HotSpot's interpreter enters or leaves a method, the frame is not there, and a register has the caller's stack.
 */
static bool is_between_methods(const struct unwind_state *state)
{
    return state->registers[X86_RBX] - state->stack_start < state->stack_size ||
           state->registers[X86_R13] - state->stack_start < state->stack_size;
}

/* Whether the frame pointer may be an outer function's: a return address lies on the way to it. */
static bool may_pass_callers(const struct walk *walk)
{
    const struct unwind_state *state = &walk->state;
    const struct unwind_code *code = walk->space.code;
    uint64_t frame, word;
    if (!code || !read_register(state, state->machine->frame_pointer, &frame) || !read_stack(state, frame, &word))
        return false;
    for (uint64_t slot = state->registers[state->machine->stack_pointer];
         slot < frame && read_stack(state, slot, &word); slot += sizeof word)
        if (walk->space.find(walk->space.context, word - 1).is_code && code->may_follow_call(code->context, word))
            return true;
    return false;
}

static bool step_without_rule(struct walk *walk, struct frame_shape shape)
{
    struct unwind_state *state = &walk->state;
    if (shape.kind == FRAME_SIZED && step_by_size(walk, shape))
        return true;
    bool is_interpreted = shape.kind == FRAME_INTERPRETED;
    if (is_interpreted)
        walk->is_in_doubt |= !walk->has_called && is_between_methods(state);
    else if (shape.kind != FRAME_POINTER && !walk->place.table)
        walk->is_in_doubt |= shape.is_strict || may_pass_callers(walk);
    walk->came_by_frame_pointer = !shape.is_strict;
    uint64_t frame = state->registers[state->machine->frame_pointer];
    return step_by_frame_pointer(state) &&
           (!is_interpreted ||
            read_stack(state, frame - sizeof frame, &state->registers[state->machine->stack_pointer]));
}

static bool is_outermost(const struct walk *walk, const struct unwind_rule *rule)
{
    uint64_t frame;
    /* A chain of frame pointers ends in 0. */
    if (rule->kind == UNWIND_NO_RULE)
        return walk->came_by_frame_pointer && read_register(&walk->state, walk->state.machine->frame_pointer, &frame) &&
               !frame;
    /* No call is one byte long. Go puts such a return address, into runtime.goexit, at the root of each stack. */
    return rule->kind == UNWIND_OUTERMOST || (walk->has_called && rule->kind == UNWIND_CALL && rule->starts_here);
}

bool unwind_stack(const struct unwind_state *start, struct unwind_space space, size_t most, u64_vector *frames)
{
    const struct unwind_machine *machine = start->machine;
    struct walk walk = {.state = *start, .space = space, .address = start->registers[machine->program_counter]};
    if (machine != &unwind_x86_64)
        walk.space.code = NULL;
    walk.place = space.find(space.context, walk.address);
    VECTOR_PUSH(frames, walk.address);
    for (uint64_t caller;; walk.address = caller) {
        struct unwind_rule rule = walk.place.table ? unwind_table_find(walk.place.table, machine, walk.place.offset)
                                                   : (struct unwind_rule){0};
        if (is_outermost(&walk, &rule))
            return !walk.is_in_doubt;
        uint64_t stack_pointer = walk.state.registers[machine->stack_pointer];
        if (frames->count >= most ||
            !(rule.kind == UNWIND_NO_RULE
                  ? step_without_rule(&walk, shape_at(&walk, walk.address, walk.has_called, walk.place))
                  : step_with_rule(&walk, &rule)) ||
            !take_return_address(&walk.state, &caller) ||
            (caller == walk.address && walk.state.registers[machine->stack_pointer] == stack_pointer))
            return false;
        uint64_t after = caller + (rule.kind == UNWIND_SIGNAL);
        walk.place = space.find(space.context, after - 1);
        if (!walk.place.is_code)
            return false;
        VECTOR_PUSH(frames, after);
        walk.has_called = rule.kind != UNWIND_SIGNAL;
    }
}
