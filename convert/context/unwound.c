#include "convert/context/unwound.h"

uint32_t unwound_number(struct unwound *unwound, const struct flow_graph *graph,
                        const struct flow_instruction *instruction)
{
    struct unwound_site *site = MAP_PUT(&unwound->sites, instruction->decoded.address, 0);
    site->graph = graph;
    site->instruction = instruction;
    return (uint32_t)(site - unwound->sites.items) + 1;
}

static bool follows_directly(const struct flow_instruction *instruction)
{
    return instruction[-1].decoded.address + instruction[-1].decoded.size == instruction->decoded.address;
}

uint32_t unwound_call_before(struct unwound *unwound, uint32_t site)
{
    const struct unwound_site *after = unwound_site(unwound, site);
    if (!after || after->instruction == after->graph->instructions.items || !follows_directly(after->instruction) ||
        !unwound_is_call(after->instruction - 1))
        return SITE_OUTSIDE;
    return unwound_number(unwound, after->graph, after->instruction - 1);
}

bool unwound_is_return(struct unwound *unwound, struct site_branch branch)
{
    const struct unwound_site *from = unwound_site(unwound, branch.from);
    return from ? from->instruction->decoded.kind == INSTRUCTION_RETURN
                : unwound_call_before(unwound, branch.to) != SITE_OUTSIDE;
}

bool unwound_runs_straight(const struct unwound *unwound, uint32_t first, uint32_t last)
{
    const struct unwound_site *start = unwound_site(unwound, first), *end = unwound_site(unwound, last);
    if (!start || !end)
        return start == end;
    if (start->graph != end->graph || start->address > end->address)
        return false;
    for (const struct flow_instruction *each = start->instruction; each < end->instruction; each++) {
        enum instruction_kind kind = each->decoded.kind;
        if (unwound_is_call(each) || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_INDIRECT_JUMP ||
            kind == INSTRUCTION_RETURN || !follows_directly(each + 1))
            return false;
    }
    return true;
}

uint64_t unwound_scale(const struct unwound *unwound, const struct unwound_count *counted, double factor)
{
    /* Most contexts have small counts, which must not all be rounded one way. Numbers depend on the inputs' order. */
    uint64_t key = unwound_target(unwound, counted);
    if (counted->stack != STACK_EMPTY)
        key += unwound_site(unwound, unwound->stacks.items[counted->stack - 1].call)->address << 32;
    return MAX_OF(scale_count_of(&(struct series_weight){.weight = factor, .is_dithered = true}, counted->count, key),
                  1);
}

uint64_t unwound_executions(const struct unwound *unwound, const struct unwound_count *range,
                            const struct flow_instruction *instruction)
{
    return unwound->has_gains ? unwound_scale(unwound, range, (double)instruction->gain) : range->count;
}

void unwound_calls(const struct unwound *unwound, uint64_t stack, u64_vector *calls)
{
    calls->count = 0;
    for (; stack != STACK_EMPTY; stack = unwound->stacks.items[stack - 1].outer)
        VECTOR_PUSH(calls, unwound->stacks.items[stack - 1].call);
    for (size_t low = 0, high = calls->count; low + 1 < high; low++) {
        uint64_t call = calls->items[low];
        calls->items[low] = calls->items[--high];
        calls->items[high] = call;
    }
}

void unwound_deinit(struct unwound *unwound)
{
    MAP_DEINIT(&unwound->sites);
    MAP_DEINIT(&unwound->stacks);
    MAP_DEINIT(&unwound->ranges);
    MAP_DEINIT(&unwound->branches);
    MAP_DEINIT(&unwound->entries);
}
