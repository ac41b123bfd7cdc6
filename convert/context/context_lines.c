#include "convert/context/context_lines.h"

#include "convert/context/context_chain.h"
#include "convert/context/tail_calls.h"
#include "convert/llvm/function_names.h"
#include "convert/llvm/line_profile.h"
#include "profile/discriminator.h"

struct known_context {
    uint64_t stack, frame;
    struct function_profile *function; /* NULL if the frame is left out */
};

/* Instructions that share their source interval and their gain, and that no range parts. */
struct run {
    uint64_t address, unused_key;
    struct source_interval interval;
    const struct flow_instruction *first;
    size_t length;
};

/* How often a run ran in one context. Several stacks may fold into that. */
struct run_count {
    uint64_t function, run, count;
};

struct builder {
    struct profile *profile;
    const struct hot_code *hot;
    const struct unwound *unwound;
    struct tail_calls tails;
    struct context_chain chain;
    u64_vector calls;
    MAP(struct known_context) contexts;
    key_set starts; /* the addresses where a range starts, or has just ended */
    MAP(struct run) runs;
    MAP(struct run_count) run_counts;
};

/* Pushes the frames that `frame` is inlined into, and then itself. A context starts after a nameless one. */
static void push_frames(struct builder *builder, const struct source_frame *frame, uint32_t line,
                        uint32_t discriminator)
{
    if (frame->caller)
        push_frames(builder, frame->caller, frame->call_line, frame->call_discriminator);
    AUTO_FREE char *name = function_name_canonical(frame->name);
    if (!*name)
        context_chain_cut(&builder->chain);
    else
        context_chain_push(&builder->chain, name, line_profile_location(builder->profile, frame, line, discriminator));
}

static struct function_profile *make_context(struct builder *builder, uint64_t stack, const struct flow_graph *leaf,
                                             const struct source_frame *frame)
{
    AUTO_FREE char *name = function_name_canonical(frame->name);
    if (!*name)
        return NULL;
    /* llvm-profgen puts tail calls back only with probes. */
    if (builder->unwound->has_cuts)
        tail_calls_list(&builder->tails, stack, leaf, &builder->calls);
    else
        unwound_calls(builder->unwound, stack, &builder->calls);
    VECTOR_EACH(call, &builder->calls) {
        if (context_chain_recall(&builder->chain, *call))
            continue;
        size_t first = builder->chain.frames.count;
        const struct unwound_site *site = unwound_site(builder->unwound, *call);
        struct source_interval interval = source_interval_at(site->graph->source, site->address);
        push_frames(builder, interval.frame, interval.line, interval.discriminator);
        context_chain_remember(&builder->chain, *call, first);
    }
    if (frame->caller)
        push_frames(builder, frame->caller, frame->call_line, frame->call_discriminator);
    struct function_profile *function = context_chain_end(&builder->chain, name);
    if (frame->caller)
        function->attributes |= ATTRIBUTE_WAS_INLINED;
    return function;
}

static struct function_profile *context_of(struct builder *builder, uint64_t stack, const struct flow_graph *leaf,
                                           const struct source_frame *frame)
{
    struct known_context *known = MAP_FIND(&builder->contexts, stack, (uintptr_t)frame);
    if (!known) {
        known = MAP_PUT(&builder->contexts, stack, (uintptr_t)frame);
        known->function = make_context(builder, stack, leaf, frame);
    }
    return known->function;
}

static void find_starts(struct builder *builder)
{
    VECTOR_EACH(range, &builder->unwound->ranges) {
        const struct instruction *last = &unwound_site(builder->unwound, unwound_to(range))->instruction->decoded;
        MAP_PUT(&builder->starts, unwound_site(builder->unwound, unwound_from(range))->address, 0);
        MAP_PUT(&builder->starts, last->address + last->size, 0);
    }
}

/* The instruction must lie in a range, whose end then ends the run at the latest. */
static size_t run_at(struct builder *builder, const struct source_function *source,
                     const struct flow_instruction *first)
{
    struct run *run = MAP_PUT(&builder->runs, first->decoded.address, 0);
    if (!run->first) {
        run->first = first;
        run->interval = source_interval_at(source, run->address);
        for (const struct flow_instruction *each = first;; each++) {
            uint64_t end = each->decoded.address + each->decoded.size;
            run->length++;
            if (end >= run->interval.end || MAP_FIND(&builder->starts, end, 0) || each[1].gain != each->gain)
                break;
        }
    }
    return (size_t)(run - builder->runs.items);
}

static void count_range(struct builder *builder, const struct unwound_count *range)
{
    const struct unwound_site *first = unwound_site(builder->unwound, unwound_from(range));
    const struct unwound_site *last = unwound_site(builder->unwound, unwound_to(range));
    const struct source_frame *frame = NULL;
    struct function_profile *function = NULL;
    for (const struct flow_instruction *each = first->instruction; each <= last->instruction;) {
        size_t number = run_at(builder, first->graph->source, each);
        const struct run *run = &builder->runs.items[number];
        if (run->interval.frame != frame) {
            frame = run->interval.frame;
            function = context_of(builder, range->stack, first->graph, frame);
        }
        if (function)
            add_to_count(&MAP_PUT(&builder->run_counts, (uintptr_t)function, number)->count,
                         unwound_executions(builder->unwound, range, each));
        each += run->length;
    }
}

/* Unlike in a profile without contexts, the total counts instructions and not their bytes. */
static void add_run(const struct builder *builder, const struct run_count *counted)
{
    struct function_profile *function = (struct function_profile *)counted->function;
    const struct run *run = &builder->runs.items[counted->run];
    struct source_interval interval = run->interval;
    struct profile_line *line = profile_line(
        function, line_profile_location(builder->profile, interval.frame, interval.line, interval.discriminator));
    bool has_factor = builder->profile->kind != PROFILE_FLOW_SENSITIVE;
    uint64_t count = multiply_saturating(counted->count, has_factor ? discriminator_factor(interval.discriminator) : 1);
    line->count = MAX_OF(line->count, count);
    add_to_count(&function->total, multiply_saturating(counted->count, run->length));
}

static void add_branch(struct builder *builder, const struct unwound_count *branch)
{
    const struct unwound_site *from = unwound_site(builder->unwound, unwound_from(branch));
    struct source_interval interval =
        from ? source_interval_at(from->graph->source, from->address) : (struct source_interval){0};
    struct function_profile *caller = from ? context_of(builder, branch->stack, from->graph, interval.frame) : NULL;
    AUTO_FREE char *name = function_name_called_at(builder->hot, unwound_target(builder->unwound, branch));
    if (!name)
        return;
    struct location at = {0};
    if (caller) {
        at = line_profile_location(builder->profile, interval.frame, interval.line, interval.discriminator);
        add_to_count(&profile_target(builder->profile, profile_line(caller, at), name)->count, branch->count);
    }
    if (builder->unwound->has_cuts)
        return;
    /* llvm-profgen keeps a duplication factor here, and so gives the head count a context of its own. */
    at.discriminator = interval.discriminator;
    struct function_profile *callee =
        caller ? context_callee(builder->profile, caller, at, name) : profile_function(builder->profile, name);
    add_to_count(&callee->head, branch->count);
}

/* The head count goes where the body's counts are, which need not be under the caller. */
static void add_entry(struct builder *builder, const struct unwound_count *entry)
{
    const struct unwound_site *to = unwound_site(builder->unwound, unwound_to(entry));
    AUTO_FREE char *name = function_name_called_at(builder->hot, to->address);
    struct function_profile *callee =
        name ? context_of(builder, entry->stack, to->graph, to->graph->source->frame) : NULL;
    if (callee)
        add_to_count(&callee->head, entry->count);
}

/* No branch shows an inlined call, so the count of the callee's first line stands for it. */
static void infer_call(struct profile *profile, const struct function_profile *callee, bool is_raw)
{
    uint64_t count = callee->lines.count ? callee->lines.items[0].count : 1;
    if (!count)
        count = callee->total > 0;
    struct function_profile *caller = context_caller(profile, callee);
    struct profile_line *line = profile_line(caller, callee->callers[callee->caller_count - 1].at);
    add_to_count(&profile_target(profile, line, callee->name)->count, count);
    /* llvm-profgen counts a line twice if it also has code of its own. */
    line->count = is_raw ? add_saturating(line->count, count) : MAX_OF(line->count, count);
    add_to_count(&caller->total, count);
}

/* Callees go first, since their counts feed those of their callers, which this may add to the profile. */
static void infer_calls(struct profile *profile, bool is_raw)
{
    size_t deepest = 0, sorted = 0;
    VECTOR_EACH(function, &profile->functions)
        deepest = MAX_OF(deepest, (*function)->caller_count);
    AUTO_FREE u64_vector *by_depth = memory_zeroed(deepest + 1, sizeof *by_depth);
    for (size_t depth = deepest + 1; depth-- > 0;) {
        for (; sorted < profile->functions.count; sorted++)
            VECTOR_PUSH(&by_depth[profile->functions.items[sorted]->caller_count], sorted);
        VECTOR_EACH(number, &by_depth[depth])
            if (depth && !profile->functions.items[*number]->head)
                infer_call(profile, profile->functions.items[*number], is_raw);
        VECTOR_DEINIT(&by_depth[depth]);
    }
}

void context_lines_build(struct profile *profile, const struct hot_code *hot, struct unwound *unwound)
{
    struct builder builder = {.profile = profile, .hot = hot, .unwound = unwound, .chain.profile = profile};
    tail_calls_init(&builder.tails, unwound);
    find_starts(&builder);
    VECTOR_EACH(range, &unwound->ranges)
        count_range(&builder, range);
    MAP_DEINIT(&unwound->ranges);
    VECTOR_EACH(counted, &builder.run_counts)
        add_run(&builder, counted);
    MAP_DEINIT(&builder.run_counts);
    VECTOR_EACH(branch, &unwound->branches)
        add_branch(&builder, branch);
    VECTOR_EACH(entry, &unwound->entries)
        add_entry(&builder, entry);
    infer_calls(profile, !unwound->has_cuts);
    VECTOR_EACH(function, &profile->functions)
        VECTOR_EACH(line, &(*function)->lines)
            profile_line_raise_to_calls(line);
    tail_calls_deinit(&builder.tails);
    context_chain_deinit(&builder.chain);
    VECTOR_DEINIT(&builder.calls);
    MAP_DEINIT(&builder.contexts);
    MAP_DEINIT(&builder.starts);
    MAP_DEINIT(&builder.runs);
}
