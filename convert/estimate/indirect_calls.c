#include "convert/estimate/indirect_calls.h"

static const double MOSTLY = 0.5, MOST_EXPLAINED = 1.0 / 3;

struct callee_facts {
    double samples;   /* that have a caller */
    double jumped;    /* entries by direct tail calls, whose chains name the caller's caller */
    double forwarded; /* the share of its entries that leave by an indirect tail call, to an unknown function */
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

double *indirect_calls_shares(const struct hot_code *hot)
{
    double *shares = memory_zeroed(hot->graphs.count, sizeof *shares);
    AUTO_FREE double *samples = memory_zeroed(hot->graphs.count, sizeof *samples);
    VECTOR_EACH(pair, &hot->callers) {
        const struct flow_graph *callee = pair->callee == PLACE_OUTSIDE ? NULL : hot_code_graph_at(hot, pair->callee);
        if (!callee)
            continue;
        samples[callee - hot->graphs.items] += (double)pair->samples;
        if (indirect_call_before(hot, pair->return_address))
            shares[callee - hot->graphs.items] += (double)pair->samples;
    }
    for (size_t i = 0; i < hot->graphs.count; i++)
        shares[i] /= MAX_OF(samples[i], 1);
    return shares;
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

/* What an indirect jump does not bring to a block of its own function has left it. */
static double forwarded_share(const struct flow_graph *graph)
{
    const struct flow_instruction *entry = flow_graph_instruction_at(graph, graph->entry);
    double jumps = 0, unexplained = 0;
    VECTOR_EACH(block, &graph->blocks) {
        const struct flow_instruction *last = &graph->instructions.items[block->end - 1];
        unexplained += (double)last->executions;
        jumps += last->decoded.kind == INSTRUCTION_INDIRECT_JUMP ? (double)last->executions : 0;
    }
    if (jumps <= 0 || !entry || !entry->executions)
        return 0;
    VECTOR_EACH(edge, &graph->edges)
        unexplained -= (double)edge->count;
    double entries = (double)entry->executions, stayed = MAX_OF(unexplained - entries, 0);
    return MIN_OF(MAX_OF(jumps - stayed, 0) / entries, 1);
}

/*
 * A chain skips a target that forwards its calls, so the function behind it looks like a target too. Where that
 * explains much of the other targets, the counts are too rough to tell what is left of them.
 */
static void discount_forwarded(const struct callee_facts *facts, struct site_target *first,
                               const struct site_target *end)
{
    double forwarded = 0, others = 0;
    for (const struct site_target *target = first; target < end; target++) {
        double share = target->calls > 0 ? facts[target->callee].forwarded : 0;
        forwarded += share > MOSTLY ? share * target->calls : 0;
        others += share > MOSTLY ? 0 : target->calls;
    }
    for (struct site_target *target = first; target < end; target++)
        if (target->calls > 0 && facts[target->callee].forwarded <= MOSTLY)
            target->calls *= forwarded > MOST_EXPLAINED * others ? 0 : 1 - forwarded / others;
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

void indirect_calls_estimate(struct hot_code *hot)
{
    if (!hot->callers.count)
        return;
    AUTO_FREE struct callee_facts *facts = memory_zeroed(hot->graphs.count, sizeof *facts);
    AUTO_MAP site_targets targets = {0};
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
    for (size_t i = 0; i < hot->graphs.count; i++)
        facts[i].forwarded = forwarded_share(&hot->graphs.items[i]);
    share_entries(hot, facts, &targets);
    MAP_SORT(&targets);
    for (size_t first = 0, end = 0; first < targets.count; first = end) {
        while (end < targets.count && targets.items[end].site == targets.items[first].site)
            end++;
        discount_forwarded(facts, targets.items + first, targets.items + end);
        add_site(hot, targets.items + first, targets.items + end);
    }
    VECTOR_EACH(graph, &hot->graphs)
        flow_graph_sort_branches(graph);
}
