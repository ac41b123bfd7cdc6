#include "convert/flow/flow_graph.h"

enum {
    USUAL_INSTRUCTION_BYTES = 3 /* a little less, so that the vector rarely grows */
};

static void decode_range(struct flow_graph *graph, const struct binary *binary, struct decoder *decoder,
                         struct address_range range)
{
    struct byte_span code = binary_code_at(binary, range.start);
    uint64_t size = MIN_OF(range.end - range.start, code.size);
    VECTOR_RESERVE(&graph->instructions, size / USUAL_INSTRUCTION_BYTES);
    for (uint64_t done = 0; done < size;) {
        struct instruction decoded = decoder_decode(decoder, code.bytes + done, code.size - done, range.start + done);
        if (decoded.kind != INSTRUCTION_INVALID)
            VECTOR_PUSH(&graph->instructions, (struct flow_instruction){.decoded = decoded});
        done += decoded.size;
    }
}

static void fill_buckets(struct flow_graph *graph)
{
    const struct flow_instruction *instructions = graph->instructions.items;
    size_t count = graph->instructions.count;
    graph->buckets.count = 0;
    while (count &&
           (instructions[count - 1].decoded.address - instructions->decoded.address) >> graph->bucket_bits > count)
        graph->bucket_bits++;
    VECTOR_RESERVE(&graph->buckets, count + 2);
    for (size_t i = 0; i < count; i++)
        while (graph->buckets.count <= (instructions[i].decoded.address - instructions->decoded.address) >>
               graph->bucket_bits)
            VECTOR_PUSH(&graph->buckets, (uint32_t)i);
    VECTOR_PUSH(&graph->buckets, (uint32_t)count);
}

void flow_graph_decode(struct flow_graph *graph, const struct binary *binary, struct decoder *decoder)
{
    if (graph->source)
        VECTOR_EACH(range, &graph->source->ranges)
            decode_range(graph, binary, decoder, *range);
    else
        decode_range(graph, binary, decoder, graph->extent);
    graph->instructions.capacity = graph->instructions.count;
    graph->instructions.items =
        memory_resize(graph->instructions.items, graph->instructions.count, sizeof *graph->instructions.items);
    fill_buckets(graph);
}

struct flow_instruction *flow_graph_instruction_at(const struct flow_graph *graph, uint64_t address)
{
    struct flow_instruction *near = graph->instructions.items;
    size_t count = graph->instructions.count;
    if (graph->buckets.count > 1) {
        uint64_t bucket = (address - near->decoded.address) >> graph->bucket_bits;
        if (bucket >= graph->buckets.count - 1)
            return NULL;
        near += graph->buckets.items[bucket];
        count = graph->buckets.items[bucket + 1] - graph->buckets.items[bucket];
    }
    count = sorted_count_up_to(near, count, sizeof *near, address);
    struct flow_instruction *found = count ? &near[count - 1] : NULL;
    return found && found->decoded.address == address ? found : NULL;
}

static bool always_branches(enum instruction_kind kind)
{
    return kind == INSTRUCTION_JUMP || kind == INSTRUCTION_INDIRECT_JUMP || kind == INSTRUCTION_CALL ||
           kind == INSTRUCTION_INDIRECT_CALL || kind == INSTRUCTION_RETURN;
}

bool flow_graph_next_is_adjacent(const struct flow_graph *graph, size_t index)
{
    const struct instruction *decoded = &graph->instructions.items[index].decoded;
    return index + 1 < graph->instructions.count &&
           decoded->address + decoded->size == graph->instructions.items[index + 1].decoded.address;
}

static bool ends_run(const struct flow_graph *graph, size_t index)
{
    return always_branches(graph->instructions.items[index].decoded.kind) || !flow_graph_next_is_adjacent(graph, index);
}

bool flow_graph_is_straight(const struct flow_graph *graph, const struct flow_instruction *first,
                            const struct flow_instruction *last)
{
    while (first < last && !ends_run(graph, (size_t)(first - graph->instructions.items)))
        first++;
    return first == last;
}

void flow_graph_count_ranges(struct flow_graph *graph, const struct range_count *ranges, size_t count,
                             enum range_verdict *verdicts)
{
    struct flow_instruction *instructions = graph->instructions.items;
    size_t size = graph->instructions.count;
    /* Straight-line code stays within one run. Each range is a step up and a step down, summed in one sweep. */
    AUTO_FREE size_t *runs = memory_zeroed(size + 1, sizeof *runs);
    AUTO_FREE uint64_t *steps = memory_zeroed(size + 1, sizeof *steps);
    AUTO_FREE uint64_t *endings = memory_zeroed(size + 1, sizeof *endings);
    for (size_t i = 0; i < size; i++)
        runs[i + 1] = runs[i] + ends_run(graph, i);

    for (size_t i = 0; i < count; i++) {
        const struct flow_instruction *first = flow_graph_instruction_at(graph, ranges[i].first);
        const struct flow_instruction *last = flow_graph_instruction_at(graph, ranges[i].last);
        if (!first || !last) {
            verdicts[i] = RANGE_OFF_BOUNDARY;
        } else if (runs[first - instructions] != runs[last - instructions]) {
            verdicts[i] = RANGE_IMPOSSIBLE;
        } else {
            verdicts[i] = RANGE_COUNTED;
            steps[first - instructions] += ranges[i].count;
            steps[last - instructions + 1] -= ranges[i].count;
            endings[last - instructions] += ranges[i].count;
            graph->amount = add_saturating(graph->amount, ranges[i].count);
        }
    }
    uint64_t level = 0;
    for (size_t i = 0; i < size; i++) {
        level += steps[i];
        instructions[i].executions = level;
        instructions[i].onward = level - endings[i];
    }
}

static int compare_branches(const void *left, const void *right)
{
    const struct branch_count *a = left, *b = right;
    return a->from != b->from ? compare_u64(a->from, b->from) : compare_u64(a->to, b->to);
}

void flow_graph_sort_branches(struct flow_graph *graph)
{
    VECTOR_SORT(&graph->branches, compare_branches);
    size_t kept = 0;
    VECTOR_EACH(branch, &graph->branches) {
        struct branch_count *last = kept ? &graph->branches.items[kept - 1] : NULL;
        if (last && compare_branches(last, branch) == 0) {
            add_to_count(&last->count, branch->count);
            add_to_count(&last->mispredicted, branch->mispredicted);
            add_to_count(&last->cycles, branch->cycles);
        } else {
            graph->branches.items[kept++] = *branch;
        }
    }
    graph->branches.count = kept;
}

static bool is_direct_jump(enum instruction_kind kind)
{
    return kind == INSTRUCTION_JUMP || kind == INSTRUCTION_CONDITIONAL;
}

void flow_graph_mark_target(struct flow_graph *graph, uint64_t address)
{
    struct flow_instruction *instruction = flow_graph_instruction_at(graph, address);
    if (instruction)
        instruction->starts_block = instruction->is_target = true;
}

static void mark_block_starts(struct flow_graph *graph)
{
    bool ended = true, unreached = false;
    for (size_t i = 0; i < graph->instructions.count; i++) {
        struct flow_instruction *instruction = &graph->instructions.items[i];
        enum instruction_kind kind = instruction->decoded.kind;
        /* Alignment padding that nothing reaches is no part of the block after it. */
        bool is_filler = unreached && kind == INSTRUCTION_PADDING && !instruction->executions;
        instruction->starts_block |= ended || (unreached && !is_filler);
        unreached = is_filler || !instruction_can_fall_through(kind);
        ended = kind == INSTRUCTION_CONDITIONAL || !instruction_can_fall_through(kind) ||
                !flow_graph_next_is_adjacent(graph, i);
        if (is_direct_jump(kind))
            flow_graph_mark_target(graph, instruction->decoded.target);
    }
    flow_graph_mark_target(graph, graph->entry);
    VECTOR_EACH(branch, &graph->branches) {
        const struct flow_instruction *from = flow_graph_instruction_at(graph, branch->from);
        if (from && from->decoded.kind == INSTRUCTION_INDIRECT_JUMP)
            flow_graph_mark_target(graph, branch->to);
    }
}

static void add_jump_edge(struct flow_graph *graph, size_t from, uint64_t target, uint64_t count)
{
    const struct flow_instruction *instruction = flow_graph_instruction_at(graph, target);
    if (!instruction)
        return;
    size_t to = VECTOR_COUNT_UP_TO(&graph->blocks, (size_t)(instruction - graph->instructions.items)) - 1;
    VECTOR_PUSH(&graph->edges, (struct flow_edge){.from = from, .to = to, .count = count});
}

static void add_edges(struct flow_graph *graph, size_t block)
{
    size_t index = graph->blocks.items[block].end - 1;
    const struct flow_instruction *last = &graph->instructions.items[index];
    uint64_t taken = 0;
    for (size_t i = VECTOR_COUNT_UP_TO(&graph->branches, last->decoded.address);
         i > 0 && graph->branches.items[i - 1].from == last->decoded.address; i--) {
        const struct branch_count *branch = &graph->branches.items[i - 1];
        if (last->decoded.kind == INSTRUCTION_INDIRECT_JUMP)
            add_jump_edge(graph, block, branch->to, branch->count);
        else if (is_direct_jump(last->decoded.kind) && branch->to == last->decoded.target)
            taken = add_saturating(taken, branch->count);
    }
    if (is_direct_jump(last->decoded.kind))
        add_jump_edge(graph, block, last->decoded.target, taken);
    if (instruction_can_fall_through(last->decoded.kind) && flow_graph_next_is_adjacent(graph, index))
        VECTOR_PUSH(&graph->edges,
                    (struct flow_edge){.from = block, .to = block + 1, .count = last->onward, .falls_through = true});
}

void flow_graph_find_blocks(struct flow_graph *graph)
{
    graph->blocks.count = graph->edges.count = 0;
    mark_block_starts(graph);
    for (size_t i = 0; i < graph->instructions.count; i++) {
        if (graph->instructions.items[i].starts_block)
            VECTOR_PUSH(&graph->blocks, (struct flow_block){.first = i});
        VECTOR_LAST(&graph->blocks)->end = i + 1;
    }
    for (size_t block = 0; block < graph->blocks.count; block++)
        add_edges(graph, block);
}

const struct instruction *flow_graph_last_of(const struct flow_graph *graph, size_t block)
{
    return &graph->instructions.items[graph->blocks.items[block].end - 1].decoded;
}

uint64_t flow_graph_samples_in(const struct flow_graph *graph, const struct flow_block *block)
{
    uint64_t samples = 0;
    for (size_t i = block->first; i < block->end; i++)
        samples = add_saturating(samples, graph->instructions.items[i].samples);
    return samples;
}

void flow_graph_deinit(struct flow_graph *graph)
{
    free(graph->home);
    VECTOR_DEINIT(&graph->instructions);
    VECTOR_DEINIT(&graph->buckets);
    VECTOR_DEINIT(&graph->blocks);
    VECTOR_DEINIT(&graph->edges);
    VECTOR_DEINIT(&graph->branches);
    VECTOR_DEINIT(&graph->arrivals);
}
