#include "convert/conversion.h"

#include "base/text.h"
#include "convert/context/context_profile.h"
#include "convert/estimate/estimate.h"
#include "convert/estimate/trace_correction.h"
#include "convert/gcc/gcc_profile.h"
#include "convert/llvm/hot_probes.h"
#include "convert/llvm/line_profile.h"
#include "convert/llvm/probe_profile.h"
#include "convert/select/binary_kind.h"
#include "convert/select/coverage.h"
#include "profile/merge.h"

#include <string.h>

struct error *conversion_init(struct conversion *conversion, const struct counts *counts,
                              const struct conversion_options *options, struct warnings *warnings)
{
    *conversion = (struct conversion){.counts = counts, .options = *options, .warnings = warnings};
    conversion->options.binaries.warnings = warnings;
    TRY(scale_choose(&conversion->scale, counts, options->raw_counts));
    return options->contexts ? context_check_recording(conversion) : NULL;
}

void conversion_deinit(struct conversion *conversion)
{
    scale_deinit(&conversion->scale);
}

struct error *subject_decode(struct subject *subject, const struct conversion *conversion)
{
    CLEANUP(code_counts_deinit)
    struct code_counts code = {.unmapped_are_offsets = subject->unmapped_are_offsets,
                               .with_callers = conversion->options.uses_callers};
    VECTOR_EACH(module, &subject->modules)
        code_counts_add(&code, subject->binary, *module, subject->program, conversion->counts, &conversion->scale);
    hot_code_deinit(&subject->hot);
    TRY(hot_code_build(&subject->hot, subject->binary, &code, conversion->options.jobs, conversion->warnings));
    traces_correct(&subject->hot, &code, conversion);
    return NULL;
}

static struct error *explain_empty(const struct conversion *conversion, const struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects)
        TRY(context_check_losses(*subject));
    CLEANUP(coverage_deinit) struct coverage coverage = {0};
    coverage_measure(&coverage, conversion, selection);
    struct error *error = error_new("the profile would be empty: no sample fell in code with debug info");
    VECTOR_EACH(gap, &coverage.gaps)
        error_detail(error, "%s of %s %s", text_of_share(gap->share).text, gap->unit, gap->reason);
    return error_detail(
        error, "Build the hot code with the flags from 'hotfeed flags', and give it a few seconds of real work.");
}

/* Into an empty profile, of the kind that the binary was built for. */
static void count_executions(struct profile *profile, const struct hot_code *hot, const struct probes *probes,
                             bool corrects)
{
    profile_take_kind_of(profile, hot->binary);
    if (profile->kind == PROFILE_PROBES)
        probe_profile_build(profile, hot, probes);
    else if (profile->gcov_version)
        gcc_profile_build(profile, hot, corrects);
    else
        line_profile_build(profile, hot, corrects);
}

/*
 * Adds the inputs that have no stacks to a profile of those that have. The scale has made ranges and samples stand for
 * equal time, so each gets an equal part of the profile's total.
 */
static void add_estimates(struct profile *profile, struct hot_code *hot, const struct probes *probes,
                          const struct conversion_options *options)
{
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
    estimate_executions(hot, options);
    CLEANUP(profile_deinit) struct profile estimated = {.gcov_version = profile->gcov_version};
    count_executions(&estimated, hot, probes, !options->raw_counts);
    double per_range = amount > samples ? share_of(profile_total(profile), amount - samples) : 0;
    double per_sample = share_of(profile_total(&estimated), samples);
    if (per_sample > 0)
        profile_add(profile, &estimated, per_range > 0 ? per_range / per_sample : 1);
}

static struct error *build_profile(struct profile *profile, struct subject *subject,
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
    bool corrects =
        !conversion->options.raw_counts && (!scale->from_stacks || hot->has_software_stacks || profile->gcov_version);
    if (corrects && scale->from_stacks)
        VECTOR_EACH(graph, &hot->graphs)
            flow_graph_find_blocks(graph);
    count_executions(profile, hot, &probes, corrects);
    if (scale->from_stacks && scale->samples_by_source[SOURCE_TIMER])
        add_estimates(profile, hot, &probes, &conversion->options);
    return NULL;
}

static struct error *add_symbol_list(struct profile *profile, const struct conversion *conversion,
                                     const struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects) {
        CLEANUP(source_map_deinit) struct source_map map = {0};
        string_list names = {0};
        TRY(source_map_list_names(&map, (*subject)->binary, conversion->options.jobs, conversion->warnings, &names));
        profile_add_symbols(profile, &names);
        VECTOR_DEINIT(&names);
    }
    return NULL;
}

/* Subjects whose counts add up without a check. */
struct build_part {
    size_t first, end;
    const struct module *build;
    uint64_t debut; /* 0 where the order does not matter */
};

typedef VECTOR(struct build_part) build_parts;

static uint64_t debut_of(const struct conversion *conversion, const struct module *build)
{
    if (!conversion->options.debuts)
        return 0;
    struct build_id_text id = build_id_format(&build->build_id);
    VECTOR_EACH(debut, conversion->options.debuts)
        if (strcmp(debut->id.text, id.text) == 0)
            return debut->hour;
    return 0;
}

static int newest_first(const void *left, const void *right)
{
    const struct build_part *a = left, *b = right;
    return a->debut != b->debut ? compare_u64(b->debut, a->debut) : compare_u64(a->first, b->first);
}

/* One for each build of the program. With probes it is one for each binary, since libraries have builds too. */
static build_parts split_into_builds(const struct conversion *conversion, const struct selection *selection)
{
    build_parts parts = {0};
    for (size_t i = 0; i < selection->subjects.count; i++) {
        const struct subject *subject = selection->subjects.items[i];
        const struct module *own = subject->modules.count ? subject->modules.items[0] : NULL;
        if (conversion->options.is_from_store && own && binary_has_probes(subject->binary))
            VECTOR_PUSH(&parts, (struct build_part){i, i + 1, own, debut_of(conversion, own)});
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
            TRY(build_profile(profile, subject, conversion));
            continue;
        }
        CLEANUP(profile_deinit) struct profile part = {.gcov_version = profile->gcov_version};
        TRY(build_profile(&part, subject, conversion));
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
        CLEANUP(profile_deinit) struct profile part = {.gcov_version = profile->gcov_version};
        TRY(add_build(conversion, selection, build, &part));
        TRY(part.functions.count ? merge_add(&merge, &part, *VECTOR_LAST(&names), 1) : NULL);
    }
    profile_deinit(profile);
    *profile = merge.sum;
    merge.sum = (struct profile){0};
    return NULL;
}

struct error *conversion_run(const struct conversion *conversion, struct selection *selection, struct profile *profile)
{
    TRY(selection_keep_one_kind(selection, conversion));
    build_parts parts = split_into_builds(conversion, selection);
    struct error *error = parts.count > 1 ? merge_builds(conversion, selection, &parts, profile)
                          : parts.count   ? add_build(conversion, selection, parts.items, profile)
                                          : NULL;
    VECTOR_DEINIT(&parts);
    TRY(error);
    if (conversion->options.symbol_list)
        TRY(add_symbol_list(profile, conversion, selection));
    return profile_total(profile) ? NULL : explain_empty(conversion, selection);
}

void subject_destroy(struct subject *subject)
{
    hot_code_deinit(&subject->hot);
    VECTOR_DEINIT(&subject->modules);
    if (subject->binary)
        binary_destroy(subject->binary);
    free(subject);
}

void selection_deinit(struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects)
        subject_destroy(*subject);
    VECTOR_DEINIT(&selection->subjects);
    VECTOR_EACH(omitted, &selection->omitted)
        hot_symbols_deinit(&omitted->symbols);
    MAP_DEINIT(&selection->omitted);
}
