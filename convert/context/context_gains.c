#include "convert/context/context_gains.h"

struct hottest {
    uint64_t stack, count;
};

/* By addresses, since the stacks' numbers depend on the order of the inputs. */
static bool precedes(const struct unwound *unwound, uint64_t first, uint64_t second)
{
    while (first != STACK_EMPTY && second != STACK_EMPTY) {
        const struct unwound_stack *a = &unwound->stacks.items[first - 1], *b = &unwound->stacks.items[second - 1];
        if (a->call != b->call)
            return unwound_site(unwound, a->call)->address < unwound_site(unwound, b->call)->address;
        first = a->outer;
        second = b->outer;
    }
    return second != STACK_EMPTY;
}

static struct hottest *find_hottest(const struct unwound *unwound, const struct hot_code *hot)
{
    AUTO_MAP number_map sums = {0};
    VECTOR_EACH(range, &unwound->ranges) {
        size_t graph = (size_t)(unwound_graph(unwound, unwound_to(range)) - hot->graphs.items);
        add_to_count(&MAP_PUT(&sums, graph, range->stack)->number, range->count);
    }
    struct hottest *hottest = memory_zeroed(hot->graphs.count, sizeof *hottest);
    VECTOR_EACH(sum, &sums) {
        struct hottest *best = &hottest[sum->key];
        if (sum->number > best->count ||
            (sum->number == best->count && precedes(unwound, sum->second_key, best->stack)))
            *best = (struct hottest){sum->second_key, sum->number};
    }
    return hottest;
}

/* By the address of each instruction. */
static number_map sum_ranges(const struct unwound *unwound)
{
    AUTO_MAP MAP(struct unwound_count) ranges = {0};
    VECTOR_EACH(range, &unwound->ranges)
        add_to_count(&MAP_PUT(&ranges, STACK_EMPTY, range->sites)->count, range->count);
    number_map sums = {0};
    VECTOR_EACH(range, &ranges)
        for (const struct flow_instruction *each = unwound_site(unwound, unwound_from(range))->instruction;
             each <= unwound_site(unwound, unwound_to(range))->instruction; each++)
            add_to_count(&MAP_PUT(&sums, each->decoded.address, 0)->number, range->count);
    return sums;
}

static void correct_instructions(struct unwound *unwound, struct flow_graph *graph, const number_map *sums,
                                 uint64_t stack)
{
    VECTOR_EACH(instruction, &graph->instructions) {
        const struct map_number *sum = MAP_FIND(sums, instruction->decoded.address, 0);
        uint64_t traced = sum ? sum->number : 0;
        instruction->gain = traced ? (float)share_of(instruction->executions, traced) : 1;
        if (traced || !instruction->executions)
            continue;
        uint32_t site = unwound_number(unwound, graph, instruction);
        MAP_PUT(&unwound->ranges, stack, unwound_pair(site, site))->count = instruction->executions;
    }
}

struct call_sum {
    uint64_t sites, unused_key, traced, corrected;
};

typedef MAP(struct call_sum) call_sums;

static void add_corrected_calls(struct unwound *unwound, const struct hot_code *hot, const struct flow_graph *graph,
                                call_sums *sums)
{
    VECTOR_EACH(branch, &graph->branches) {
        const struct flow_graph *callee = hot_code_graph_at(hot, branch->to);
        const struct flow_instruction *from = flow_graph_instruction_at(graph, branch->from);
        bool is_call = from && callee && callee->source && callee->entry == branch->to;
        const struct flow_instruction *to = is_call ? flow_graph_instruction_at(callee, branch->to) : NULL;
        if (!to)
            continue;
        uint32_t site = unwound_number(unwound, graph, from);
        MAP_PUT(sums, unwound_pair(site, unwound_number(unwound, callee, to)), 0)->corrected = branch->count;
    }
}

static void correct_call(const struct unwound *unwound, const call_sums *sums, struct unwound_count *call)
{
    const struct call_sum *sum = MAP_FIND(sums, call->sites, 0);
    double gain = sum && sum->corrected ? share_of(sum->corrected, sum->traced)
                                        : (double)unwound_site(unwound, unwound_to(call))->instruction->gain;
    call->count = unwound_scale(unwound, call, gain);
}

static void correct_calls(struct unwound *unwound, const struct hot_code *hot, const struct hottest *hottest)
{
    AUTO_MAP call_sums sums = {0};
    VECTOR_EACH(call, &unwound->branches)
        add_to_count(&MAP_PUT(&sums, call->sites, 0)->traced, call->count);
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source)
            add_corrected_calls(unwound, hot, graph, &sums);
    VECTOR_EACH(call, &unwound->branches)
        correct_call(unwound, &sums, call);
    VECTOR_EACH(call, &unwound->entries)
        correct_call(unwound, &sums, call);
    VECTOR_EACH(sum, &sums) {
        if (sum->traced || !sum->corrected)
            continue;
        const struct flow_graph *caller = unwound_graph(unwound, sum->sites >> 32);
        const struct flow_graph *callee = unwound_graph(unwound, sum->sites & UINT32_MAX);
        MAP_PUT(&unwound->branches, hottest[caller - hot->graphs.items].stack, sum->sites)->count = sum->corrected;
        if (unwound->has_cuts)
            MAP_PUT(&unwound->entries, hottest[callee - hot->graphs.items].stack, sum->sites)->count = sum->corrected;
    }
}

void context_gains_apply(struct unwound *unwound, struct hot_code *hot)
{
    AUTO_FREE struct hottest *hottest = find_hottest(unwound, hot);
    AUTO_MAP number_map sums = sum_ranges(unwound);
    for (size_t i = 0; i < hot->graphs.count; i++)
        if (hot->graphs.items[i].source)
            correct_instructions(unwound, &hot->graphs.items[i], &sums, hottest[i].stack);
    correct_calls(unwound, hot, hottest);
    unwound->has_gains = true;
}
