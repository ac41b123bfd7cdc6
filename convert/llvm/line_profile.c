#include "convert/llvm/line_profile.h"

#include "convert/flow/frame_nodes.h"
#include "convert/flow/line_copies.h"
#include "convert/flow/rotated_loops.h"
#include "convert/llvm/function_names.h"
#include "profile/discriminator.h"
#include "profile/homes.h"

struct frame_line {
    uint64_t frame, location; /* the offset above the discriminator */
    struct function_profile *function;
};

struct builder {
    struct profile *profile;
    const struct hot_code *hot;
    const char *home;       /* of the graph at hand */
    bool is_flow_sensitive; /* discriminators are then kept whole, and hold no factor */
    bool corrects;
    frame_nodes nodes;
    /* Of the graph at hand, if corrected. A piece's line is a number in `lines`. */
    MAP(struct frame_line) lines;
    line_pieces pieces;
};

struct location line_profile_location(const struct profile *profile, const struct source_frame *frame, uint32_t line,
                                      uint32_t discriminator)
{
    bool is_whole = profile->kind == PROFILE_FLOW_SENSITIVE;
    return (struct location){(line - frame->declaration_line) & 0xffff,
                             is_whole ? discriminator : discriminator_base(discriminator)};
}

static struct frame_node *node_of(struct builder *builder, const struct source_frame *frame)
{
    struct frame_node *node = MAP_FIND(&builder->nodes, (uintptr_t)frame, 0);
    if (node)
        return node;
    AUTO_FREE char *name = function_name_canonical(frame->name);
    struct function_profile *caller = frame->caller ? node_of(builder, frame->caller)->function : NULL;
    node = frame_nodes_add(&builder->nodes, frame, frame->caller);
    if (function_name_is_ambiguous(name))
        return node;
    if (caller) {
        node->function = profile_inlined(
            builder->profile, caller,
            line_profile_location(builder->profile, frame->caller, frame->call_line, frame->call_discriminator), name);
    } else if (!frame->caller) {
        AUTO_FREE char *own_name = home_add(name, builder->home);
        node->function = profile_function(builder->profile, own_name);
    }
    return node;
}

static void add_piece(struct builder *builder, const struct frame_node *node, struct location at,
                      struct line_piece piece)
{
    struct frame_line *line = MAP_PUT(&builder->lines, node->frame, (uint64_t)at.offset << 32 | at.discriminator);
    line->function = node->function;
    piece.line = (uint64_t)(line - builder->lines.items);
    VECTOR_PUSH(&builder->pieces, piece);
}

/* Frames that share a place in the profile are copies too: of one call, or of a header's function. */
static void add_whole_lines(struct builder *builder, const struct flow_graph *graph, const struct block_walk *walk)
{
    line_copies_join(graph, walk, &builder->pieces);
    VECTOR_EACH(whole, &builder->pieces) {
        const struct frame_line *line = &builder->lines.items[whole->line];
        struct location at = {(uint32_t)(line->location >> 32), (uint32_t)line->location};
        add_to_count(&profile_line(line->function, at)->count, whole->count);
    }
    MAP_DEINIT(&builder->lines);
    VECTOR_DEINIT(&builder->pieces);
}

/* Lines that never ran are written too: 0 means cold, where no line would mean unknown. */
static void add_body(struct builder *builder, const struct flow_graph *graph)
{
    const struct flow_instruction *next = graph->instructions.items, *end = next + graph->instructions.count;
    const struct source_function *source = graph->source;
    for (size_t i = 0, block = 0; next < end;) {
        while (i < source->intervals.count && source->intervals.items[i].end <= next->decoded.address)
            i++;
        bool is_next = i < source->intervals.count && source->intervals.items[i].start <= next->decoded.address;
        struct source_interval interval =
            is_next ? source->intervals.items[i] : source_interval_at(source, next->decoded.address);
        struct frame_node *node = node_of(builder, interval.frame);
        uint64_t most = 0;
        const struct flow_instruction *stop = end;
        if (builder->corrects) {
            block += graph->instructions.items + graph->blocks.items[block].end == next;
            stop = graph->instructions.items + graph->blocks.items[block].end;
        }
        for (; next < stop && next->decoded.address < interval.end; next++) {
            most = MAX_OF(most, next->executions);
            node->total = add_saturating(node->total, multiply_saturating(next->executions, next->decoded.size));
        }
        /* Line 0 holds whatever the compiler merged or made up, so its count fits none of it. */
        if (!node->function || (builder->corrects && !interval.line))
            continue;
        struct location at =
            line_profile_location(builder->profile, interval.frame, interval.line, interval.discriminator);
        uint32_t factor = builder->is_flow_sensitive ? 1 : discriminator_factor(interval.discriminator);
        if (builder->corrects) {
            add_piece(builder, node, at, (struct line_piece){.block = block, .count = most, .factor = factor});
        } else {
            struct profile_line *line = profile_line(node->function, at);
            line->count = MAX_OF(line->count, multiply_saturating(most, factor));
        }
    }
}

/* The test of a `do` loop comes after its body, and runs no more often. */
static bool follows_body(const struct flow_graph *graph, const struct flow_block *header, struct source_interval test)
{
    for (size_t i = header->first; i < header->end; i++) {
        struct source_interval interval =
            source_interval_at(graph->source, graph->instructions.items[i].decoded.address);
        uint32_t line = interval.line;
        const struct source_frame *frame = interval.frame;
        for (; frame && frame != test.frame; frame = frame->caller)
            line = frame->call_line;
        if (frame && line && line < test.line)
            return true;
    }
    return false;
}

/* The condition of a `for` or `while` shares its line with the way into the loop, so it has a discriminator. */
static void add_loop_tests(struct builder *builder, const struct flow_graph *graph, const struct block_walk *walk)
{
    AUTO_VECTOR loop_tests tests = {0};
    rotated_loops_find(graph, walk, &tests);
    VECTOR_EACH(test, &tests) {
        const struct flow_instruction *branch = &graph->instructions.items[test->instruction];
        struct source_interval interval = source_interval_at(graph->source, branch->decoded.address);
        struct function_profile *function = node_of(builder, interval.frame)->function;
        struct location at =
            line_profile_location(builder->profile, interval.frame, interval.line, interval.discriminator);
        if (!function || !interval.line || !at.discriminator ||
            follows_body(graph, &graph->blocks.items[test->header], interval))
            continue;
        uint64_t count = multiply_saturating(test->rounds, discriminator_factor(interval.discriminator));
        struct profile_line *line = profile_line(function, at);
        line->count = MAX_OF(line->count, add_saturating(count, test->exits));
    }
}

static void add_calls_at(struct builder *builder, struct source_interval interval, const char *name, uint64_t count)
{
    const struct frame_node *caller = node_of(builder, interval.frame);
    struct location at = line_profile_location(builder->profile, interval.frame, interval.line, interval.discriminator);
    if (caller->function)
        frame_node_add_calls(caller, builder->profile, at, name, count);
}

/* Of the last instruction before `end` that has a line and is no branch. Line 0 if a call comes first, or none does. */
static struct source_interval last_line_of(const struct flow_graph *graph, size_t block, size_t end)
{
    for (size_t i = end; i-- > graph->blocks.items[block].first;) {
        const struct instruction *instruction = &graph->instructions.items[i].decoded;
        struct source_interval interval = source_interval_at(graph->source, instruction->address);
        if (instruction->kind == INSTRUCTION_CALL || instruction->kind == INSTRUCTION_INDIRECT_CALL)
            break;
        if (interval.line && instruction->kind == INSTRUCTION_PLAIN)
            return interval;
    }
    return (struct source_interval){0};
}

/*
 * Indirect calls that the compiler has merged stand on line 0, where no call of the source would find their targets.
 * Each way into the merged block ends by working out the arguments, and so shows the line of its own call. Returns how
 * many of the calls were placed.
 */
static uint64_t unmerge_calls(struct builder *builder, const struct flow_graph *graph,
                              const struct branch_count *branch, const char *name)
{
    const struct flow_instruction *call = flow_graph_instruction_at(graph, branch->from);
    if (!call || instruction_is_direct(call->decoded.kind))
        return 0;
    size_t index = (size_t)(call - graph->instructions.items), block = VECTOR_COUNT_UP_TO(&graph->blocks, index) - 1;
    /* A late prologue has no line, and so seems to continue that of the block before. */
    struct source_interval own = last_line_of(graph, block, index);
    if (own.line && own.start >= graph->instructions.items[graph->blocks.items[block].first].decoded.address)
        return 0;
    uint64_t arrivals = 0, placed = 0;
    VECTOR_EACH(edge, &graph->edges)
        add_to_count(&arrivals, edge->to == block ? edge->count : 0);
    VECTOR_EACH(edge, &graph->edges) {
        if (edge->to != block || !arrivals)
            continue;
        struct source_interval interval = last_line_of(graph, edge->from, graph->blocks.items[edge->from].end);
        uint64_t count = interval.line ? (uint64_t)((__uint128_t)branch->count * edge->count / arrivals) : 0;
        if (count)
            add_calls_at(builder, interval, name, count);
        add_to_count(&placed, count);
    }
    return MIN_OF(placed, branch->count);
}

static void add_call(struct builder *builder, const struct flow_graph *graph, const struct branch_count *branch)
{
    AUTO_FREE char *name = function_name_called_at(builder->hot, branch->to);
    if (!name)
        return;
    struct source_interval interval = source_interval_at(graph->source, branch->from);
    uint64_t placed = builder->corrects && !interval.line ? unmerge_calls(builder, graph, branch, name) : 0;
    if (!placed || placed < branch->count)
        add_calls_at(builder, interval, name, branch->count - placed);
}

static void correct_body(struct builder *builder, const struct flow_graph *graph)
{
    CLEANUP(block_walk_deinit) struct block_walk walk;
    block_walk_init(&walk, graph);
    add_whole_lines(builder, graph, &walk);
    if (!builder->is_flow_sensitive)
        add_loop_tests(builder, graph, &walk);
}

static void add_graph(struct builder *builder, const struct flow_graph *graph)
{
    builder->home = graph->home;
    if (graph->amount)
        add_body(builder, graph);
    if (graph->amount && builder->corrects)
        correct_body(builder, graph);
    VECTOR_EACH(branch, &graph->branches)
        add_call(builder, graph, branch);
    bool called = graph->entry_count && function_is_entered_by_calls(builder->hot, graph);
    struct function_profile *function = called ? node_of(builder, graph->source->frame)->function : NULL;
    if (function)
        function->head = add_saturating(function->head, graph->entry_count);
}

void line_profile_build(struct profile *profile, const struct hot_code *hot, bool corrects)
{
    struct builder builder = {.profile = profile,
                              .hot = hot,
                              .corrects = corrects,
                              .is_flow_sensitive = profile->kind == PROFILE_FLOW_SENSITIVE};
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source)
            add_graph(&builder, graph);
    frame_nodes_finish(&builder.nodes);
}
