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

/* How often an instruction ran in one context. Several stacks may fold into that. */
struct instruction_count {
    uint64_t function, address, count;
    const struct source_function *source;
};

struct builder {
    struct profile *profile;
    const struct hot_code *hot;
    const struct unwound *unwound;
    struct tail_calls tails;
    struct context_chain chain;
    u64_vector calls;
    MAP(struct known_context) contexts;
    MAP(struct instruction_count) instructions;
};

static struct source_interval interval_at(const struct source_function *source, uint64_t address)
{
    const struct source_interval *interval = VECTOR_RANGE_AT(&source->intervals, address);
    return interval ? *interval : (struct source_interval){.frame = source->frame};
}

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
        struct source_interval interval = interval_at(site->graph->source, site->address);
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

static void count_range(struct builder *builder, const struct unwound_count *range)
{
    const struct unwound_site *first = unwound_site(builder->unwound, unwound_from(range));
    const struct unwound_site *last = unwound_site(builder->unwound, unwound_to(range));
    const struct source_function *source = first->graph->source;
    struct source_interval interval = {0};
    struct function_profile *function = NULL;
    for (const struct flow_instruction *each = first->instruction; each <= last->instruction; each++) {
        uint64_t address = each->decoded.address;
        if (address >= interval.end) {
            const struct source_frame *before = interval.frame;
            interval = interval_at(source, address);
            if (interval.frame != before)
                function = context_of(builder, range->stack, first->graph, interval.frame);
        }
        if (!function)
            continue;
        struct instruction_count *sum = MAP_PUT(&builder->instructions, (uintptr_t)function, address);
        sum->source = source;
        add_to_count(&sum->count, unwound_executions(builder->unwound, range, each));
    }
}

/* Unlike in a profile without contexts, the total counts instructions and not their bytes. */
static void add_instruction(const struct builder *builder, const struct instruction_count *instruction)
{
    struct function_profile *function = (struct function_profile *)instruction->function;
    struct source_interval interval = interval_at(instruction->source, instruction->address);
    struct profile_line *line = profile_line(
        function, line_profile_location(builder->profile, interval.frame, interval.line, interval.discriminator));
    bool has_factor = builder->profile->kind != PROFILE_FLOW_SENSITIVE;
    uint64_t count =
        multiply_saturating(instruction->count, has_factor ? discriminator_factor(interval.discriminator) : 1);
    line->count = MAX_OF(line->count, count);
    add_to_count(&function->total, instruction->count);
}

static void add_branch(struct builder *builder, const struct unwound_count *branch)
{
    const struct unwound_site *from = unwound_site(builder->unwound, unwound_from(branch));
    struct source_interval interval =
        from ? interval_at(from->graph->source, from->address) : (struct source_interval){0};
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
static void infer_call(struct profile *profile, const struct function_profile *callee)
{
    uint64_t count = callee->lines.count ? callee->lines.items[0].count : 1;
    if (!count)
        count = callee->total > 0;
    struct function_profile *caller = context_caller(profile, callee);
    struct profile_line *line = profile_line(caller, callee->callers[callee->caller_count - 1].at);
    add_to_count(&profile_target(profile, line, callee->name)->count, count);
    add_to_count(&line->count, count);
    add_to_count(&caller->total, count);
}

/* Callees go first, since their counts feed those of their callers, which this may add to the profile. */
static void infer_calls(struct profile *profile)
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
                infer_call(profile, profile->functions.items[*number]);
        VECTOR_DEINIT(&by_depth[depth]);
    }
}

void context_lines_build(struct profile *profile, const struct hot_code *hot, const struct unwound *unwound)
{
    struct builder builder = {.profile = profile, .hot = hot, .unwound = unwound, .chain.profile = profile};
    tail_calls_init(&builder.tails, unwound);
    VECTOR_EACH(range, &unwound->ranges)
        count_range(&builder, range);
    VECTOR_EACH(instruction, &builder.instructions)
        add_instruction(&builder, instruction);
    VECTOR_EACH(branch, &unwound->branches)
        add_branch(&builder, branch);
    VECTOR_EACH(entry, &unwound->entries)
        add_entry(&builder, entry);
    infer_calls(profile);
    VECTOR_EACH(function, &profile->functions)
        VECTOR_EACH(line, &(*function)->lines)
            profile_line_raise_to_calls(line);
    tail_calls_deinit(&builder.tails);
    context_chain_deinit(&builder.chain);
    VECTOR_DEINIT(&builder.calls);
    MAP_DEINIT(&builder.contexts);
    MAP_DEINIT(&builder.instructions);
}
