#include "convert/indirect_calls.h"

struct callee_facts {
    double samples; /* that have a caller */
    double jumped;  /* entries by direct tail calls, whose chains name the caller's caller */
};

/* By the call's address and the callee's number. */
struct site_target {
    uint64_t site, callee;
    double samples, calls;
};

typedef MAP(struct site_target) site_targets;

static const struct flow_instruction *indirect_call_before(const struct hot_code *hot, uint64_t return_address)
{
    const struct flow_graph *graph =
        return_address == PLACE_OUTSIDE ? NULL : hot_code_graph_at(hot, return_address - 1);
    size_t count = graph ? VECTOR_COUNT_UP_TO(&graph->instructions, return_address - 1) : 0;
    const struct flow_instruction *call = count ? &graph->instructions.items[count - 1] : NULL;
    return call && call->decoded.kind == INSTRUCTION_INDIRECT_CALL &&
                   call->decoded.address + call->decoded.size == return_address
               ? call
               : NULL;
}

static void count_tail_calls(const struct hot_code *hot, struct callee_facts *facts)
{
    VECTOR_EACH(graph, &hot->graphs)
        VECTOR_EACH(instruction, &graph->instructions) {
            const struct flow_graph *callee =
                instruction->decoded.kind == INSTRUCTION_JUMP ? hot_code_callee_of(hot, &instruction->decoded) : NULL;
            if (callee)
                facts[callee - hot->graphs.items].jumped += (double)instruction->executions;
        }
}

/* Chains tell time, not calls. So a callee's own entries are shared among its callers, as its time is. */
static void share_entries(const struct hot_code *hot, const struct callee_facts *facts, site_targets *targets)
{
    VECTOR_EACH(target, targets) {
        if (target->callee == PLACE_OUTSIDE)
            continue;
        const struct flow_graph *callee = &hot->graphs.items[target->callee];
        const struct flow_instruction *entry = flow_graph_instruction_at(callee, callee->entry);
        const struct callee_facts *fact = &facts[target->callee];
        double called = (entry ? (double)entry->executions : 0) - fact->jumped;
        target->calls = MAX_OF(called, 0) * target->samples / fact->samples;
    }
}

/* They are scaled to add up to the call's own count, less the share of time that went to other files. */
static void add_site(struct hot_code *hot, const struct site_target *first, const struct site_target *end)
{
    double calls = 0, samples = 0, inside = 0;
    for (const struct site_target *target = first; target < end; target++) {
        calls += target->calls;
        samples += target->samples;
        inside += target->callee == PLACE_OUTSIDE ? 0 : target->samples;
    }
    struct flow_graph *graph = hot_code_graph_at(hot, first->site);
    double executions = (double)flow_graph_instruction_at(graph, first->site)->executions * inside / samples;
    for (const struct site_target *target = first; target < end; target++) {
        uint64_t count = target->calls > 0 ? scale_count(executions * target->calls / calls, 1) : 0;
        if (!count)
            continue;
        struct flow_graph *callee = &hot->graphs.items[target->callee];
        VECTOR_PUSH(&graph->branches, (struct branch_count){.from = first->site, .to = callee->entry, .count = count});
    }
}

static int compare_branches(const void *a, const void *b)
{
    const struct branch_count *left = a, *right = b;
    return left->from != right->from ? (left->from > right->from) - (left->from < right->from)
                                     : (left->to > right->to) - (left->to < right->to);
}

void indirect_calls_estimate(struct hot_code *hot)
{
    if (!hot->callers.count)
        return;
    AUTO_FREE struct callee_facts *facts = memory_zeroed(hot->graphs.count, sizeof *facts);
    site_targets targets = {0};
    VECTOR_EACH(pair, &hot->callers) {
        const struct flow_graph *callee = pair->callee == PLACE_OUTSIDE ? NULL : hot_code_graph_at(hot, pair->callee);
        uint64_t number = callee ? (uint64_t)(callee - hot->graphs.items) : PLACE_OUTSIDE;
        if (callee)
            facts[number].samples += (double)pair->samples;
        const struct flow_instruction *call = indirect_call_before(hot, pair->return_address);
        if (call)
            MAP_PUT(&targets, call->decoded.address, number)->samples += (double)pair->samples;
    }
    count_tail_calls(hot, facts);
    share_entries(hot, facts, &targets);
    MAP_SORT(&targets);
    for (size_t first = 0, end = 0; first < targets.count; first = end) {
        while (end < targets.count && targets.items[end].site == targets.items[first].site)
            end++;
        add_site(hot, targets.items + first, targets.items + end);
    }
    VECTOR_EACH(graph, &hot->graphs)
        VECTOR_SORT(&graph->branches, compare_branches);
    MAP_DEINIT(&targets);
}
