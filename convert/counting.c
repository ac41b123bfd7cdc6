#include "convert/counting.h"

#include "convert/context/context_profile.h"
#include "convert/estimate/estimate.h"
#include "convert/gcc/gcc_profile.h"
#include "convert/linker/unlink.h"
#include "convert/llvm/hot_probes.h"
#include "convert/llvm/line_profile.h"
#include "convert/llvm/probe_profile.h"
#include "convert/select/binary_kind.h"
#include "profile/merge.h"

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

/* Subjects whose counts add up without a check. */
struct build_part {
    size_t first, end;
    const struct module *build;
    uint64_t debut; /* 0 where the order does not matter */
};

typedef VECTOR(struct build_part) build_parts;

static int newest_first(const void *left, const void *right)
{
    const struct build_part *a = left, *b = right;
    return a->debut != b->debut ? compare_u64(b->debut, a->debut) : compare_u64(a->first, b->first);
}

/* One for each build of the program. With probes it is one for each binary, since libraries have builds too. */
static build_parts split_into_builds(const struct conversion *conversion, const struct selection *selection)
{
    const struct binary_source *source = &conversion->options.source;
    build_parts parts = {0};
    for (size_t i = 0; i < selection->subjects.count; i++) {
        const struct subject *subject = selection->subjects.items[i];
        const struct module *own = subject->modules.count ? subject->modules.items[0] : NULL;
        if (binary_source_is_store(source) && own && binary_has_probes(subject->binary))
            VECTOR_PUSH(&parts, (struct build_part){i, i + 1, own, binary_source_debut(source, own)});
        else if (i && selection->subjects.items[i - 1]->program == subject->program)
            VECTOR_LAST(&parts)->end++;
        else
            VECTOR_PUSH(&parts, (struct build_part){i, i + 1, subject->program, 0});
    }
    VECTOR_SORT(&parts, newest_first);
    return parts;
}

static struct error *add_build(const struct conversion *conversion, const struct selection *selection,
                               const struct build_part *build, struct profile *profile)
{
    for (size_t i = build->first; i < build->end; i++) {
        struct subject *subject = selection->subjects.items[i];
        if (profile->functions.count == 0) {
            TRY(build_profile(profile, subject, selection, conversion));
            continue;
        }
        CLEANUP(profile_deinit) struct profile part = {.consumer = profile->consumer};
        TRY(build_profile(&part, subject, selection, conversion));
        profile_add(profile, &part, 1);
    }
    return NULL;
}

static struct error *merge_builds(const struct conversion *conversion, const struct selection *selection,
                                  const build_parts *parts, struct profile *profile)
{
    CLEANUP(string_vector_deinit) string_vector names = {0};
    CLEANUP(merge_deinit)
    struct merge merge = {
        .warnings = conversion->warnings,
        .conflict_advice =
            "The build that appeared in the latest hour wins, or else the hotter one. Choose another with --build-id."};
    VECTOR_EACH(build, parts) {
        VECTOR_PUSH(&names, string_format("build %.12s",
                                          build->build ? build_id_format(&build->build->build_id).text : "unknown"));
        CLEANUP(profile_deinit) struct profile part = {.consumer = profile->consumer};
        TRY(add_build(conversion, selection, build, &part));
        TRY(part.functions.count ? merge_add(&merge, &part, *VECTOR_LAST(&names), 1) : NULL);
    }
    profile_deinit(profile);
    *profile = merge.sum;
    merge.sum = (struct profile){0};
    return NULL;
}

struct error *count_selection(const struct conversion *conversion, const struct selection *selection,
                              struct profile *profile)
{
    AUTO_VECTOR build_parts parts = split_into_builds(conversion, selection);
    return parts.count > 1 ? merge_builds(conversion, selection, &parts, profile)
           : parts.count   ? add_build(conversion, selection, parts.items, profile)
                           : NULL;
}
