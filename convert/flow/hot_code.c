#include "convert/flow/hot_code.h"

#include "base/parallel.h"
#include "convert/flow/patched_code.h"

struct graph_work {
    VECTOR(struct range_count) ranges;
    enum range_verdict *verdicts;
};

struct builder {
    struct hot_code *hot;
    struct graph_work *work;   /* for each graph */
    struct decoder **decoders; /* for each worker */
    const struct code_counts *counts;
};

/* Names the code around an address: its function in the debug info, or failing that its extent. */
static bool identify(const struct hot_code *hot, uint64_t address, struct flow_graph *graph)
{
    *graph = (struct flow_graph){.source = source_map_function_at(&hot->source, address)};
    if (graph->source || !hot->names)
        return graph->source || binary_code_extent(hot->binary, address, &graph->extent.start, &graph->extent.end);
    graph->source = code_names_source_at(hot->names, address);
    struct named_code code;
    if (graph->source || !code_names_find(hot->names, address, &code))
        return graph->source != NULL;
    graph->extent = (struct address_range){code.start, code.end};
    return true;
}

static const char *name_without_source(const struct hot_code *hot, uint64_t address)
{
    struct named_code code;
    if (hot->names)
        return code_names_find(hot->names, address, &code) ? code_names_label(hot->names, &code) : NULL;
    const struct symbol *symbol = binary_symbol_at(hot->binary, address);
    return symbol ? symbol->name : NULL;
}

struct flow_graph *hot_code_graph_at(const struct hot_code *hot, uint64_t address)
{
    const struct made_up_code *made_up = VECTOR_RANGE_AT(&hot->made_up, address);
    if (made_up)
        return &hot->graphs.items[made_up->graph];
    struct flow_graph key;
    if (address == PLACE_OUTSIDE || !identify(hot, address, &key))
        return NULL;
    const struct map_number *found = MAP_FIND(&hot->numbers, (uintptr_t)key.source, key.extent.start);
    return found ? &hot->graphs.items[found->number] : NULL;
}

struct flow_graph *hot_code_callee_of(const struct hot_code *hot, const struct instruction *instruction)
{
    if (instruction->kind != INSTRUCTION_CALL && instruction->kind != INSTRUCTION_JUMP)
        return NULL;
    struct flow_graph *callee = hot_code_graph_at(hot, instruction->target);
    return callee && callee->entry == instruction->target ? callee : NULL;
}

static void add_graph(struct hot_code *hot, uint64_t address)
{
    struct flow_graph graph;
    if (!identify(hot, address, &graph) || MAP_FIND(&hot->numbers, (uintptr_t)graph.source, graph.extent.start))
        return;
    graph.name = graph.source ? graph.source->frame->name : name_without_source(hot, address);
    graph.entry = graph.source ? graph.source->entry : graph.extent.start;
    MAP_PUT(&hot->numbers, (uintptr_t)graph.source, graph.extent.start)->number = hot->graphs.count;
    VECTOR_PUSH(&hot->graphs, graph);
}

static void hand_out_ranges(struct builder *builder, const struct code_counts *counts)
{
    struct hot_code *hot = builder->hot;
    VECTOR_EACH(range, &counts->ranges) {
        const struct flow_graph *graph = hot_code_graph_at(hot, range->first);
        if (graph)
            VECTOR_PUSH(&builder->work[graph - hot->graphs.items].ranges, *range);
        else
            hot->fit.outside_code += range->count;
    }
}

static struct error *decode_and_count(void *context, size_t index, size_t worker)
{
    struct builder *builder = context;
    struct flow_graph *graph = &builder->hot->graphs.items[index];
    struct graph_work *work = &builder->work[index];
    if (!builder->decoders[worker])
        TRY(decoder_create(binary_machine(builder->hot->binary), &builder->decoders[worker]));
    flow_graph_decode(graph, builder->hot->binary, builder->decoders[worker]);
    if (builder->hot->is_patched && work->ranges.count)
        patched_code_reconcile(graph, work->ranges.items, work->ranges.count, builder->counts);
    work->verdicts = memory_zeroed(work->ranges.count, sizeof *work->verdicts);
    flow_graph_count_ranges(graph, work->ranges.items, work->ranges.count, work->verdicts);
    return NULL;
}

static struct flow_instruction *instruction_at(const struct hot_code *hot, uint64_t address, struct flow_graph **graph)
{
    *graph = hot_code_graph_at(hot, address);
    if (*graph && hot->is_patched)
        return patched_code_instruction_at(*graph, address);
    return *graph ? flow_graph_instruction_at(*graph, address) : NULL;
}

static void record_verdict(struct code_fit *fit, enum range_verdict verdict, uint64_t count)
{
    uint64_t *sum = verdict == RANGE_COUNTED      ? &fit->counted
                    : verdict == RANGE_IMPOSSIBLE ? &fit->impossible
                                                  : &fit->off_boundary;
    *sum = add_saturating(*sum, count);
    fit->distinct++;
    fit->distinct_off_boundary += verdict == RANGE_OFF_BOUNDARY;
}

static void sum_verdicts(struct hot_code *hot, const struct graph_work *work)
{
    for (size_t i = 0; i < work->ranges.count; i++) {
        const struct range_count *range = &work->ranges.items[i];
        enum range_verdict verdict = work->verdicts[i];
        struct flow_graph *graph;
        /* One graph cannot tell a bad end from a good one in another function. */
        if (verdict == RANGE_OFF_BOUNDARY && instruction_at(hot, range->first, &graph) &&
            instruction_at(hot, range->last, &graph))
            verdict = RANGE_IMPOSSIBLE;
        record_verdict(&hot->fit, verdict, range->count);
    }
}

/* `from` is NULL for a branch from outside, which is taken for a return if it lands behind a call. */
static void count_arrival(struct flow_graph *graph, const struct flow_instruction *from,
                          const struct branch_count *branch)
{
    if (from && from->decoded.kind != INSTRUCTION_RETURN)
        return;
    struct flow_instruction *to = flow_graph_instruction_at(graph, branch->to);
    if (to && branch->from == PLACE_OUTSIDE)
        VECTOR_PUSH(&graph->arrivals, *branch);
    if (to && to != graph->instructions.items &&
        (to[-1].decoded.kind == INSTRUCTION_CALL || to[-1].decoded.kind == INSTRUCTION_INDIRECT_CALL))
        to[-1].onward = add_saturating(to[-1].onward, branch->count);
}

static void count_branches(struct hot_code *hot, const struct code_counts *counts)
{
    struct flow_graph *graph;
    VECTOR_EACH(branch, &counts->branches) {
        const struct flow_instruction *from = instruction_at(hot, branch->from, &graph);
        if (from) {
            VECTOR_PUSH(&graph->branches, *branch);
            VECTOR_LAST(&graph->branches)->from = from->decoded.address;
        }
        graph = hot_code_graph_at(hot, branch->to);
        if (graph)
            count_arrival(graph, from, branch);
        if (graph && graph->entry == branch->to)
            graph->entry_count = add_saturating(graph->entry_count, branch->count);
    }
    VECTOR_EACH(each, &hot->graphs)
        flow_graph_sort_branches(each);
}

static void count_surplus(struct hot_code *hot, const struct range_count *range)
{
    struct flow_graph *graph;
    struct flow_instruction *first = instruction_at(hot, range->first, &graph);
    const struct flow_instruction *last = first ? flow_graph_instruction_at(graph, range->last) : NULL;
    add_to_count(last ? &hot->fit.counted : &hot->fit.off_boundary, range->count);
    if (!last)
        return;
    add_to_count(&graph->amount, range->count);
    for (struct flow_instruction *each = first; each <= last && each->executions; each++)
        add_to_count(&each->surplus, range->count);
}

/* Returns its instruction, or NULL. */
static struct flow_instruction *count_address(struct hot_code *hot, const struct address_count *sampled)
{
    struct flow_graph *graph;
    struct flow_instruction *instruction = instruction_at(hot, sampled->place, &graph);
    record_verdict(&hot->fit, instruction ? RANGE_COUNTED : RANGE_OFF_BOUNDARY, sampled->count);
    if (instruction)
        graph->amount = add_saturating(graph->amount, sampled->count);
    return instruction;
}

static void count_samples(struct hot_code *hot, const struct code_counts *counts)
{
    VECTOR_EACH(sampled, &counts->addresses) {
        struct flow_instruction *instruction = count_address(hot, sampled);
        if (instruction)
            instruction->samples = add_saturating(instruction->samples, sampled->count);
    }
    VECTOR_EACH(sampled, &counts->exact) {
        struct flow_graph *graph;
        struct flow_instruction *instruction = instruction_at(hot, sampled->place, &graph);
        if (instruction)
            add_to_count(&instruction->exact_samples, sampled->count);
    }
    VECTOR_EACH(tick, &counts->untraced)
        count_address(hot, tick);
}

struct error *hot_code_build(struct hot_code *hot, const struct binary *binary, const struct code_counts *counts,
                             size_t jobs, struct warnings *warnings)
{
    *hot = (struct hot_code){.binary = binary,
                             .is_patched = counts->is_patched,
                             .names = counts->names,
                             .fit.outside_code = counts->outside_code};
    CLEANUP(u64_vector_deinit) u64_vector addresses = {0};
    code_counts_list_addresses(counts, &addresses);
    if (!binary_goes_by_symbols(binary) && !counts->by_symbols)
        TRY(source_map_build(&hot->source, binary, addresses.items, addresses.count, jobs, warnings));
    VECTOR_EACH(address, &addresses) {
        if (hot->names && !counts->by_symbols && !source_map_function_at(&hot->source, *address))
            code_names_read_lines(hot->names, *address);
        add_graph(hot, *address);
    }

    size_t workers = parallel_workers(jobs);
    AUTO_FREE struct graph_work *work = memory_zeroed(hot->graphs.count, sizeof *work);
    AUTO_FREE struct decoder **decoders = memory_zeroed(workers, sizeof *decoders);
    struct builder builder = {.hot = hot, .work = work, .decoders = decoders, .counts = counts};
    hand_out_ranges(&builder, counts);
    struct error *error = parallel_for(hot->graphs.count, workers, decode_and_count, &builder);
    for (size_t i = 0; i < workers; i++)
        if (decoders[i])
            decoder_destroy(decoders[i]);
    for (size_t i = 0; i < hot->graphs.count; i++) {
        if (!error)
            sum_verdicts(hot, &work[i]);
        VECTOR_DEINIT(&work[i].ranges);
        free(work[i].verdicts);
    }
    TRY(error_context(error, "%s", binary_path(binary)));
    count_branches(hot, counts);
    VECTOR_EACH(range, &counts->surplus)
        count_surplus(hot, range);
    count_samples(hot, counts);
    hot->sample_weight = MAX_OF(share_of(counts->scaled_samples, counts->samples), 1);
    hot->has_software_stacks = counts->has_software_stacks;
    VECTOR_APPEND(&hot->callers, &counts->callers);
    VECTOR_APPEND(&hot->relays, &counts->relays);
    VECTOR_SORT_BY_KEY(&hot->relays);
    return NULL;
}

void hot_code_deinit(struct hot_code *hot)
{
    VECTOR_EACH(graph, &hot->graphs)
        flow_graph_deinit(graph);
    VECTOR_DEINIT(&hot->graphs);
    MAP_DEINIT(&hot->numbers);
    VECTOR_DEINIT(&hot->callers);
    VECTOR_DEINIT(&hot->relays);
    source_map_deinit(&hot->source);
}
