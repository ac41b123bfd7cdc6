#include "convert/llvm/line_profile.h"

#include "convert/flow/rotated_loops.h"
#include "convert/llvm/frame_nodes.h"
#include "convert/llvm/function_names.h"
#include "profile/discriminator.h"
#include "profile/homes.h"

struct builder {
    struct profile *profile;
    const struct hot_code *hot;
    const char *home;       /* of the graph at hand */
    bool is_flow_sensitive; /* discriminators are then kept whole, and hold no factor */
    bool unrotates_loops;
    frame_nodes nodes;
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

/* Code without a row in the line table stands on line 0. */
static struct source_interval interval_at(const struct source_function *source, uint64_t address)
{
    const struct source_interval *interval = VECTOR_RANGE_AT(&source->intervals, address);
    return interval ? *interval
                    : (struct source_interval){.start = address, .end = address + 1, .frame = source->frame};
}

/* Lines that never ran are written too: 0 means cold, where no line would mean unknown. */
static void add_body(struct builder *builder, const struct flow_graph *graph)
{
    const struct flow_instruction *next = graph->instructions.items, *end = next + graph->instructions.count;
    const struct source_function *source = graph->source;
    for (size_t i = 0; next < end;) {
        while (i < source->intervals.count && source->intervals.items[i].end <= next->decoded.address)
            i++;
        bool is_next = i < source->intervals.count && source->intervals.items[i].start <= next->decoded.address;
        struct source_interval interval =
            is_next ? source->intervals.items[i] : interval_at(source, next->decoded.address);
        struct frame_node *node = node_of(builder, interval.frame);
        uint64_t most = 0;
        for (; next < end && next->decoded.address < interval.end; next++) {
            most = MAX_OF(most, next->executions);
            node->total = add_saturating(node->total, multiply_saturating(next->executions, next->decoded.size));
        }
        if (!node->function)
            continue;
        struct profile_line *line =
            profile_line(node->function, line_profile_location(builder->profile, interval.frame, interval.line,
                                                               interval.discriminator));
        uint32_t factor = builder->is_flow_sensitive ? 1 : discriminator_factor(interval.discriminator);
        line->count = MAX_OF(line->count, multiply_saturating(most, factor));
    }
}

/* The test of a `do` loop comes after its body, and runs no more often. */
static bool follows_body(const struct flow_graph *graph, const struct flow_block *header, struct source_interval test)
{
    for (size_t i = header->first; i < header->end; i++) {
        struct source_interval interval = interval_at(graph->source, graph->instructions.items[i].decoded.address);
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
static void add_loop_tests(struct builder *builder, const struct flow_graph *graph)
{
    AUTO_VECTOR loop_tests tests = {0};
    rotated_loops_find(graph, &tests);
    VECTOR_EACH(test, &tests) {
        const struct flow_instruction *branch = &graph->instructions.items[test->instruction];
        struct source_interval interval = interval_at(graph->source, branch->decoded.address);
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

static void add_call(struct builder *builder, const struct flow_graph *graph, const struct branch_count *branch)
{
    AUTO_FREE char *name = function_name_called_at(builder->hot, branch->to);
    if (!name)
        return;
    struct source_interval interval = interval_at(graph->source, branch->from);
    const struct frame_node *caller = node_of(builder, interval.frame);
    struct location at = line_profile_location(builder->profile, interval.frame, interval.line, interval.discriminator);
    if (caller->function)
        frame_node_add_calls(caller, builder->profile, at, name, branch->count);
}

static void add_graph(struct builder *builder, const struct flow_graph *graph)
{
    builder->home = graph->home;
    if (graph->amount)
        add_body(builder, graph);
    if (graph->amount && builder->unrotates_loops && !builder->is_flow_sensitive)
        add_loop_tests(builder, graph);
    VECTOR_EACH(branch, &graph->branches)
        add_call(builder, graph, branch);
    bool called = graph->entry_count && function_is_entered_by_calls(builder->hot, graph);
    struct function_profile *function = called ? node_of(builder, graph->source->frame)->function : NULL;
    if (function)
        function->head = add_saturating(function->head, graph->entry_count);
}

void line_profile_build(struct profile *profile, const struct hot_code *hot, bool unrotates_loops)
{
    struct builder builder = {.profile = profile,
                              .hot = hot,
                              .unrotates_loops = unrotates_loops,
                              .is_flow_sensitive = profile->kind == PROFILE_FLOW_SENSITIVE};
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source)
            add_graph(&builder, graph);
    frame_nodes_finish(&builder.nodes);
}
