#include "convert/llvm/probe_profile.h"

#include "convert/flow/frame_nodes.h"
#include "convert/llvm/function_names.h"

struct builder {
    struct profile *profile;
    const struct hot_code *hot;
    const struct probes *probes;
    frame_nodes nodes;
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
    node = frame_nodes_add(&builder->nodes, frame, caller_of(frame));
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
    const struct frame_node *caller = name ? node_of(builder, probe->frame) : NULL;
    if (caller && caller->function)
        frame_node_add_calls(caller, builder->profile, (struct location){probe->id, 0}, name, branch->count);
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
    frame_nodes_finish(&builder.nodes);
}
