#include "collect/lookahead/tracer/stack_capture.h"

#include <string.h>

const uint8_t gpr_by_dwarf_number[16] = {GPR_RAX, GPR_RDX, GPR_RCX, GPR_RBX, GPR_RSI, GPR_RDI, GPR_RBP, GPR_RSP,
                                         GPR_R8,  GPR_R9,  GPR_R10, GPR_R11, GPR_R12, GPR_R13, GPR_R14, GPR_R15};

static struct unwind_state state_of(const struct cpu_state *cpu)
{
    struct unwind_state state = {.machine = &unwind_x86_64, .stack_start = cpu->gprs[GPR_RSP]};
    for (unsigned number = 0; number < COUNT_OF(gpr_by_dwarf_number); number++)
        if (!(cpu->unknown_gprs >> gpr_by_dwarf_number[number] & 1))
            unwind_state_set(&state, number, cpu->gprs[gpr_by_dwarf_number[number]]);
    unwind_state_set(&state, unwind_x86_64.program_counter, cpu->rip);
    return state;
}

void stack_capture_take(struct stack_capture *capture, struct emulator *emulator)
{
    struct unwind_state *state = &capture->state;
    *state = state_of(&emulator->cpu);
    size_t wanted = sizeof capture->bytes - state->stack_start % VIEW_PAGE_SIZE;
    state->stack = capture->bytes;
    struct process_memory *process = &emulator->memory.process;
    process->spares_untouched = true;
    state->stack_size = process_memory_read_within(process, state->stack_start, capture->bytes, wanted);
    process->spares_untouched = false;
}

/* Returns how many of the bytes lie in the copy. */
static size_t overlay(struct stack_copy *copy, uint64_t address, const uint8_t *bytes, uint64_t size)
{
    const struct unwind_state *state = &copy->state;
    uint64_t start = MAX_OF(address, state->stack_start),
             end = MIN_OF(address + size, state->stack_start + state->stack_size);
    if (start >= end)
        return 0;
    memcpy(copy->bytes + (start - state->stack_start), bytes + (start - address), end - start);
    return end - start;
}

static void overlay_page(struct stack_copy *copy, const struct view_page *page)
{
    static const uint8_t zeros[8];
    uint64_t address = page->number * VIEW_PAGE_SIZE;
    if (!overlay(copy, address, page->bytes, VIEW_PAGE_SIZE) || !page->has_unknown)
        return;
    /* No word that is partly unknown may pass for an address. */
    for (size_t word = 0; word < sizeof page->unknown; word++)
        if (page->unknown[word])
            overlay(copy, address + word * sizeof zeros, zeros, sizeof zeros);
}

struct stack_copy *stack_capture_at_end(const struct stack_capture *capture, const struct emulator *emulator)
{

    const struct unwind_state *before = &capture->state;
    struct unwind_state state = state_of(&emulator->cpu);
    if (emulator->cpu.unknown_gprs >> GPR_RSP & 1)
        return stack_copy_create(&state);
    /* After a switch to another stack, only the pages that the trace touched are known. */
    uint64_t size = before->stack_start + before->stack_size - state.stack_start;
    state.stack_size = size <= 2 * sizeof capture->bytes ? size : (uint64_t)4 * VIEW_PAGE_SIZE;
    struct stack_copy *copy = memory_zeroed(sizeof *copy + state.stack_size, 1);
    copy->state = state;
    copy->state.stack = copy->bytes;
    overlay(copy, before->stack_start, before->stack, before->stack_size);
    for (size_t i = 0; i < emulator->memory.page_count; i++)
        overlay_page(copy, &emulator->memory.pages[i]);
    return copy;
}
