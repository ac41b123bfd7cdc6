#include "convert/probe_profile.h"

#include "convert/function_names.h"

/* Where a probe frame's counts go. */
struct frame_node {
    uint64_t frame, unused_key;
    struct function_profile *function; /* NULL if the frame is left out */
    uint64_t total;                    /* of the frame's own probes */
};

struct builder {
    struct profile *profile;
    const struct hot_code *hot;
    const struct probes *probes;
    MAP(struct frame_node) nodes;
};

/* An inlined call that lost its probe has number 0. No compiler could find it, so the callee stands alone. */
static const struct probe_frame *caller_of(const struct probe_frame *frame)
{
    return frame->call_id ? frame->caller : NULL;
}

static struct frame_node *node_of(struct builder *builder, const struct probe_frame *frame)
{
    struct frame_node *node = MAP_FIND(&builder->nodes, (uintptr_t)frame, 0);
    if (node)
        return node;
    struct function_profile *caller = caller_of(frame) ? node_of(builder, frame->caller)->function : NULL;
    node = MAP_PUT(&builder->nodes, (uintptr_t)frame, 0);
    const char *name = frame->function->name;
    if (function_name_is_ambiguous(name) || (caller_of(frame) && !caller))
        return node;
    node->function = caller ? profile_inlined(builder->profile, caller, (struct location){frame->call_id, 0}, name)
                            : profile_function(builder->profile, name);
    node->function->checksum = frame->function->checksum;
    return node;
}

static void add_probe(struct builder *builder, const struct probe *probe, uint64_t count)
{
    struct frame_node *node = node_of(builder, probe->frame);
    node->total = add_saturating(node->total, count);
    if (!node->function)
        return;
    struct profile_line *line = profile_line(node->function, (struct location){probe->id, probe->discriminator});
    line->count = add_saturating(line->count, count);
    if (probe->id == PROBE_ENTRY_ID && !caller_of(probe->frame))
        node->function->head = add_saturating(node->function->head, count);
}

/* Probes that never ran are written too: 0 means cold, where no probe would mean unknown. */
static void add_body(struct builder *builder, const struct flow_graph *graph)
{
    VECTOR_EACH(range, &graph->source->ranges) {
        struct probe_span span = probes_between(builder->probes, range->start, range->end);
        VECTOR_EACH(probe, &span) {
            const struct flow_instruction *instruction = flow_graph_instruction_at(graph, probe->address);
            if (instruction)
                add_probe(builder, probe, instruction->executions);
        }
    }
}

static void add_call(struct builder *builder, const struct branch_count *branch)
{
    const struct probe *probe = probes_call_at(builder->probes, branch->from);
    AUTO_FREE char *name = probe ? function_name_called_at(builder->hot, branch->to) : NULL;
    struct function_profile *caller = name ? node_of(builder, probe->frame)->function : NULL;
    if (!caller)
        return;
    struct profile_line *line = profile_line(caller, (struct location){probe->id, 0});
    struct call_target *target = profile_target(builder->profile, line, name);
    target->count = add_saturating(target->count, branch->count);
    /* A stack's oldest call has no range before it. llvm-profgen makes up for that outside inlined code only. */
    if (caller_of(probe->frame))
        return;
    uint64_t calls = 0;
    VECTOR_EACH(each, &line->targets)
        calls = add_saturating(calls, each->count);
    line->count = MAX_OF(line->count, calls);
}

/* A frame's total takes in all that is inlined into it. Callers come before their callees in the map. */
static void add_totals(struct builder *builder)
{
    for (size_t i = builder->nodes.count; i-- > 0;) {
        const struct frame_node *node = &builder->nodes.items[i];
        const struct probe_frame *caller = caller_of((const struct probe_frame *)node->frame);
        if (node->function)
            node->function->total = add_saturating(node->function->total, node->total);
        if (caller) {
            struct frame_node *above = node_of(builder, caller);
            above->total = add_saturating(above->total, node->total);
        }
    }
}

void probe_profile_build(struct profile *profile, const struct hot_code *hot, const struct probes *probes)
{
    struct builder builder = {.profile = profile, .hot = hot, .probes = probes};
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source && graph->amount)
            add_body(&builder, graph);
    /* After all bodies, since two functions may add to one probe. */
    VECTOR_EACH(graph, &hot->graphs)
        VECTOR_EACH(branch, &graph->branches)
            add_call(&builder, branch);
    add_totals(&builder);
    MAP_DEINIT(&builder.nodes);
}
