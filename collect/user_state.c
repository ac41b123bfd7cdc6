#include "collect/user_state.h"

enum {
    X86_REGISTERS = 0xff01ff,   /* the general ones and the program counter */
    X86_NEVER_SAMPLED = 0xf000, /* segment registers, which tells x86-64 from other machines */
    NO_NUMBER = UINT8_MAX,
};

#define AARCH64_REGISTERS ((UINT64_C(1) << 33) - 1)
#define AARCH64_VECTOR_LENGTH (UINT64_C(1) << 46)
/* A record has no way to leave a register out. This is no address, so a thread that holds it loses nothing. */
#define UNKNOWN_VALUE UINT64_C(0x9d5c4e7b31a8f602)

void user_state_request_registers(struct perf_event_attr *attr)
{
#if defined(__x86_64__)
    attr->sample_regs_user = X86_REGISTERS;
#elif defined(__aarch64__)
    attr->sample_regs_user = AARCH64_REGISTERS;
#endif
    attr->sample_type |= attr->sample_regs_user ? PERF_SAMPLE_REGS_USER : 0u;
}

void user_state_request(struct perf_event_attr *attr, uint64_t stack_kib)
{
    user_state_request_registers(attr);
    if (!attr->sample_regs_user)
        return;
    attr->sample_type |= PERF_SAMPLE_STACK_USER;
    attr->sample_stack_user = (uint32_t)(stack_kib ? stack_kib : DEFAULT_STACK_KIB) * 1024;
}

struct user_state user_state_read(struct cursor *body, const struct perf_event_attr *attr)
{
    struct user_state user = {.field = body->bytes + body->position};
    size_t start = body->position;
    uint64_t abi = attr->sample_type & PERF_SAMPLE_REGS_USER ? cursor_u64(body) : PERF_SAMPLE_REGS_ABI_NONE;
    if (abi != PERF_SAMPLE_REGS_ABI_NONE) {
        user.is_64_bit = abi == PERF_SAMPLE_REGS_ABI_64;
        user.register_mask = attr->sample_regs_user;
        user.registers = cursor_take_array(body, (uint64_t)__builtin_popcountll(user.register_mask), sizeof(uint64_t));
    }
    uint64_t room = attr->sample_type & PERF_SAMPLE_STACK_USER ? cursor_u64(body) : 0;
    if (room) {
        user.stack = cursor_take(body, room);
        uint64_t filled = cursor_u64(body);
        user.stack_size = MIN_OF(filled, room);
    }
    user.field_size = body->position - start;
    return body->failed ? (struct user_state){0} : user;
}

static unsigned dwarf_number(const struct unwind_machine *machine, unsigned perf_number)
{
    static const uint8_t x86[] = {0,  3,         2,         1,         4,         5,         6,         7,
                                  16, NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER, NO_NUMBER,
                                  8,  9,         10,        11,        12,        13,        14,        15};
    return machine == &unwind_aarch64 ? perf_number : perf_number < COUNT_OF(x86) ? x86[perf_number] : NO_NUMBER;
}

void user_state_append_bare(struct buffer *record, const struct perf_event_attr *attr, uint64_t address,
                            uint64_t stack_pointer, const uint8_t *stack, size_t size)
{
    if (!(attr->sample_type & PERF_SAMPLE_STACK_USER))
        return;
    const struct unwind_machine *machine =
        attr->sample_regs_user == AARCH64_REGISTERS ? &unwind_aarch64 : &unwind_x86_64;
    buffer_u64(record, address ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_NONE);
    for (uint64_t mask = address ? attr->sample_regs_user : 0; mask; mask &= mask - 1) {
        unsigned number = dwarf_number(machine, (unsigned)__builtin_ctzll(mask));
        buffer_u64(record, number == machine->program_counter ? address
                           : number == machine->stack_pointer ? stack_pointer
                                                              : UNKNOWN_VALUE);
    }
    size -= size % sizeof(uint64_t);
    buffer_u64(record, size);
    if (size) {
        buffer_append(record, stack, size);
        buffer_u64(record, size);
    }
}

bool user_state_prepare(const struct user_state *user, struct unwind_state *state)
{
    uint64_t mask = user->register_mask;
    bool is_aarch64 = (mask & ~AARCH64_VECTOR_LENGTH) == AARCH64_REGISTERS;
    if (!user->is_64_bit || (!is_aarch64 && mask & X86_NEVER_SAMPLED))
        return false;
    const struct unwind_machine *machine = is_aarch64 ? &unwind_aarch64 : &unwind_x86_64;
    *state = (struct unwind_state){.machine = machine, .stack = user->stack, .stack_size = user->stack_size};
    struct cursor values = cursor_over(user->registers, (size_t)__builtin_popcountll(mask) * sizeof(uint64_t));
    for (; mask; mask &= mask - 1) {
        unsigned number = dwarf_number(machine, (unsigned)__builtin_ctzll(mask));
        uint64_t value = cursor_u64(&values);
        if (number < UNWIND_REGISTERS && value != UNKNOWN_VALUE)
            unwind_state_set(state, number, value);
    }
    state->stack_start = state->registers[machine->stack_pointer];
    return state->known >> machine->stack_pointer & state->known >> machine->program_counter & 1;
}

struct stack_copy *stack_copy_create(const struct unwind_state *state)
{
    struct stack_copy *copy = memory_resize(NULL, sizeof *copy + state->stack_size, 1);
    copy->state = *state;
    copy->state.stack = copy->bytes;
    if (state->stack_size)
        memcpy(copy->bytes, state->stack, state->stack_size);
    return copy;
}

size_t chain_kernel_length(const struct sample *sample)
{
    size_t length = 0;
    while (length < sample->chain_count && sample->chain[length] != (uint64_t)PERF_CONTEXT_USER)
        length++;
    return length;
}
