#include "convert/counting.h"

#include "convert/context/context_profile.h"
#include "convert/estimate/estimate.h"
#include "convert/estimate/trace_correction.h"
#include "convert/gcc/gcc_profile.h"
#include "convert/linker/unlink.h"
#include "convert/llvm/hot_probes.h"
#include "convert/llvm/line_profile.h"
#include "convert/llvm/namesakes.h"
#include "convert/llvm/probe_profile.h"
#include "convert/select/binary_kind.h"
#include "convert/select/bolt_translation.h"

/* One binary of a selection. */
struct counted_code {
    struct hot_code *hot;
    const struct probes *probes;
    const struct selection *selection;
    const struct conversion_options *options;
};

/* Into an empty profile, of the kind that the binary was built for. */
static struct error *count_executions(struct profile *profile, const struct counted_code *counted, bool corrects)
{
    CLEANUP(folded_deinit) struct folded folded = {0};
    CLEANUP(unlinked_deinit) struct unlinked code;
    unlinked_init(&code, counted->hot, counted->probes);
    const struct hot_code *hot = &code.hot;
    if (!counted->options->raw_counts)
        TRY(unlink_code(&code, &folded, counted->selection, counted->options->jobs));
    profile_take_kind_of(profile, hot->binary);
    if (profile->kind == PROFILE_PROBES)
        probe_profile_build(profile, hot, &code.probes);
    else if (consumer_is_gcc(profile->consumer))
        gcc_profile_build(profile, hot, corrects);
    else
        line_profile_build(profile, hot, corrects);
    return NULL;
}

/*
 * Adds the inputs that have no stacks to a profile of those that have. The scale has made ranges and samples stand for
 * equal time, so each gets an equal part of the profile's total.
 */
static struct error *add_estimates(struct profile *profile, const struct counted_code *counted)
{
    struct hot_code *hot = counted->hot;
    uint64_t amount = 0, samples = 0;
    VECTOR_EACH(graph, &hot->graphs) {
        graph->branches.count = 0;
        graph->entry_count = 0;
        if (!graph->source)
            continue;
        amount = add_saturating(amount, graph->amount);
        VECTOR_EACH(instruction, &graph->instructions)
            samples = add_saturating(samples, instruction->samples);
    }
    estimate_executions(hot, counted->options);
    CLEANUP(profile_deinit) struct profile estimated = {.consumer = profile->consumer};
    TRY(count_executions(&estimated, counted, !counted->options->raw_counts));
    double per_range = amount > samples ? share_of(profile_total(profile), amount - samples) : 0;
    double per_sample = share_of(profile_total(&estimated), samples);
    if (per_sample > 0)
        profile_add(profile, &estimated, per_range > 0 ? per_range / per_sample : 1);
    return NULL;
}

static struct error *build_profile(struct profile *profile, struct subject *subject, const struct selection *selection,
                                   const struct conversion *conversion)
{
    if (conversion->options.contexts)
        return context_profile_build(profile, subject, conversion);
    struct hot_code *hot = &subject->hot;
    const struct scale *scale = &conversion->scale;
    CLEANUP(probes_deinit) struct probes probes = {0};
    if (binary_has_probes(hot->binary))
        TRY(hot_code_read_probes(hot, &probes, conversion->warnings));
    if (!scale->from_stacks)
        estimate_executions(hot, &conversion->options);
    /* For clang, what hardware has counted stays as llvm-profgen has it. */
    bool corrects = !conversion->options.raw_counts &&
                    (!scale->from_stacks || hot->has_software_stacks || consumer_is_gcc(profile->consumer));
    if (corrects && scale->from_stacks)
        VECTOR_EACH(graph, &hot->graphs)
            flow_graph_find_blocks(graph);
    const struct counted_code counted = {hot, &probes, selection, &conversion->options};
    TRY(count_executions(profile, &counted, corrects));
    return scale->from_stacks && scale->samples_by_source[SOURCE_TIMER] ? add_estimates(profile, &counted) : NULL;
}

struct error *count_settle(const struct conversion *conversion, struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects) {
        traces_correct(&(*subject)->hot, &(*subject)->code, conversion);
        code_counts_deinit(&(*subject)->code);
        TRY(bolt_translate(*subject, conversion));
    }
    return NULL;
}

static struct error *add_subjects(const struct conversion *conversion, const struct selection *selection,
                                  struct profile *profile)
{
    VECTOR_EACH(subject, &selection->subjects) {
        if (profile->functions.count == 0) {
            TRY(build_profile(profile, *subject, selection, conversion));
            continue;
        }
        CLEANUP(profile_deinit) struct profile part = {.consumer = profile->consumer};
        TRY(build_profile(&part, *subject, selection, conversion));
        profile_add(profile, &part, 1);
    }
    return NULL;
}

struct error *count_selection(const struct conversion *conversion, const struct selection *selection,
                              struct profile *profile)
{
    CLEANUP(string_vector_deinit) string_vector shared_names = {0};
    if (!consumer_is_gcc(profile->consumer) && !conversion->options.raw_counts)
        namesakes_separate(conversion, selection, &shared_names);
    TRY(add_subjects(conversion, selection, profile));
    if (consumer_is_gcc(profile->consumer))
        gcc_profile_settle_names(profile, conversion->warnings);
    namesakes_drop_mixtures(profile, &shared_names);
    return NULL;
}
