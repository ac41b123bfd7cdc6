#include "convert/context/context_probes.h"

#include "convert/context/context_chain.h"
#include "convert/context/tail_calls.h"
#include "convert/llvm/function_names.h"

struct known_context {
    uint64_t stack, frame;
    struct function_profile *function;
};

struct frame_probe {
    uint64_t frame, number; /* in the list of probes */
};

struct counted_frame {
    uint64_t function, frame;
};

struct builder {
    struct profile *profile;
    const struct hot_code *hot;
    const struct probes *probes;
    const struct unwound *unwound;
    struct tail_calls tails;
    struct context_chain chain;
    u64_vector calls;
    MAP(struct known_context) contexts;
    MAP(struct counted_frame) counted;
};

/* Pushes the frames that `frame` is inlined into, and then itself. */
static void push_frames(struct builder *builder, const struct probe_frame *frame, uint32_t id)
{
    if (frame->caller)
        push_frames(builder, frame->caller, frame->call_id);
    /* An inlined call that lost its probe has number 0, and a context can only start after it. */
    if (!id)
        context_chain_cut(&builder->chain);
    else
        context_chain_push(&builder->chain, frame->function->name, (struct location){id, 0});
}

static struct function_profile *make_context(struct builder *builder, uint64_t stack, const struct flow_graph *leaf,
                                             const struct probe_frame *frame)
{
    tail_calls_list(&builder->tails, stack, leaf, &builder->calls);
    VECTOR_EACH(call, &builder->calls) {
        if (context_chain_recall(&builder->chain, *call))
            continue;
        size_t first = builder->chain.frames.count;
        const struct probe *probe = probes_call_at(builder->probes, unwound_site(builder->unwound, *call)->address);
        /* No compiler could follow a context through a call that lost its probe. */
        if (probe)
            push_frames(builder, probe->frame, probe->id);
        else
            context_chain_cut(&builder->chain);
        context_chain_remember(&builder->chain, *call, first);
    }
    if (frame->caller)
        push_frames(builder, frame->caller, frame->call_id);
    struct function_profile *function = context_chain_end(&builder->chain, frame->function->name);
    function->checksum = frame->function->checksum;
    if (frame->caller)
        function->attributes |= ATTRIBUTE_WAS_INLINED;
    return function;
}

static struct function_profile *context_of(struct builder *builder, uint64_t stack, const struct flow_graph *leaf,
                                           const struct probe_frame *frame)
{
    struct known_context *known = MAP_FIND(&builder->contexts, stack, (uintptr_t)frame);
    if (!known) {
        known = MAP_PUT(&builder->contexts, stack, (uintptr_t)frame);
        known->function = make_context(builder, stack, leaf, frame);
    }
    return known->function;
}

static struct profile_line *add_count(struct function_profile *function, struct location at, uint64_t count)
{
    struct profile_line *line = profile_line(function, at);
    add_to_count(&line->count, count);
    add_to_count(&function->total, count);
    return line;
}

static void add_block(struct builder *builder, struct function_profile *function, const struct probe *probe,
                      uint64_t count)
{
    MAP_PUT(&builder->counted, (uintptr_t)function, (uintptr_t)probe->frame);
    add_count(function, (struct location){probe->id, probe->discriminator}, count);
    if (probe->id != PROBE_ENTRY_ID)
        return;
    add_to_count(&function->head, count);
    if (!probe->frame->caller || !function->caller_count)
        return;
    /* No branch shows an inlined call, so the callee's first block stands for it. */
    struct function_profile *caller = context_caller(builder->profile, function);
    caller->checksum = probe->frame->caller->function->checksum;
    struct profile_line *line = add_count(caller, function->callers[function->caller_count - 1].at, count);
    add_to_count(&profile_target(builder->profile, line, function->name)->count, count);
}

static void add_range(struct builder *builder, const struct unwound_count *range)
{
    const struct unwound_site *first = unwound_site(builder->unwound, unwound_from(range));
    const struct unwound_site *last = unwound_site(builder->unwound, unwound_to(range));
    struct probe_span span = probes_between(builder->probes, first->address, last->address + 1);
    const struct flow_instruction *at = first->instruction;
    VECTOR_EACH(probe, &span) {
        while (at < last->instruction && at->decoded.address < probe->address)
            at++;
        if (probe->kind == PROBE_BLOCK)
            add_block(builder, context_of(builder, range->stack, first->graph, probe->frame), probe,
                      unwound_executions(builder->unwound, range, at));
    }
}

static void add_branch(struct builder *builder, const struct unwound_count *branch)
{
    const struct unwound_site *from = unwound_site(builder->unwound, unwound_from(branch));
    const struct probe *probe = from ? probes_call_at(builder->probes, from->address) : NULL;
    struct function_profile *caller = probe ? context_of(builder, branch->stack, from->graph, probe->frame) : NULL;
    if (!caller)
        return;
    add_count(caller, (struct location){probe->id, 0}, branch->count);
    AUTO_FREE char *name = function_name_called_at(builder->hot, unwound_target(builder->unwound, branch));
    if (!name)
        return;
    struct profile_line *line = profile_line(caller, (struct location){probe->id, probe->discriminator});
    add_to_count(&profile_target(builder->profile, line, name)->count, branch->count);
}

/* Probes that never ran are written too: 0 means cold, where no probe would mean unknown. */
static void add_cold_probes(struct builder *builder)
{
    AUTO_MAP MAP(struct frame_probe) by_frame = {0};
    for (size_t i = 0; i < builder->probes->list.count; i++)
        MAP_PUT(&by_frame, (uintptr_t)builder->probes->list.items[i].frame, i);
    MAP_SORT(&by_frame);
    VECTOR_EACH(counted, &builder->counted)
        for (size_t i = VECTOR_COUNT_UP_TO(&by_frame, counted->frame - 1);
             i < by_frame.count && by_frame.items[i].frame == counted->frame; i++) {
            const struct probe *probe = &builder->probes->list.items[by_frame.items[i].number];
            profile_line((struct function_profile *)counted->function,
                         (struct location){probe->id, probe->discriminator});
        }
}

void context_probes_build(struct profile *profile, const struct hot_code *hot, const struct probes *probes,
                          const struct unwound *unwound)
{
    struct builder builder = {
        .profile = profile, .hot = hot, .probes = probes, .unwound = unwound, .chain.profile = profile};
    tail_calls_init(&builder.tails, unwound);
    VECTOR_EACH(range, &unwound->ranges)
        add_range(&builder, range);
    VECTOR_EACH(branch, &unwound->branches)
        add_branch(&builder, branch);
    add_cold_probes(&builder);
    tail_calls_deinit(&builder.tails);
    context_chain_deinit(&builder.chain);
    VECTOR_DEINIT(&builder.calls);
    MAP_DEINIT(&builder.contexts);
    MAP_DEINIT(&builder.counted);
}
