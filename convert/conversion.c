#include "convert/conversion.h"

#include "base/text.h"
#include "convert/coverage.h"
#include "convert/estimate.h"
#include "convert/line_profile.h"

struct error *conversion_init(struct conversion *conversion, const struct counts *counts,
                              const struct conversion_options *options, struct warnings *warnings)
{
    *conversion = (struct conversion){.counts = counts, .options = *options, .warnings = warnings};
    conversion->options.binaries.warnings = warnings;
    return scale_choose(&conversion->scale, counts);
}

void conversion_deinit(struct conversion *conversion)
{
    scale_deinit(&conversion->scale);
}

struct error *subject_decode(struct subject *subject, const struct conversion *conversion)
{
    CLEANUP(code_counts_deinit) struct code_counts code = {.unmapped_are_offsets = subject->unmapped_are_offsets};
    VECTOR_EACH(module, &subject->modules)
        code_counts_add(&code, subject->binary, *module, subject->program, conversion->counts, &conversion->scale);
    hot_code_deinit(&subject->hot);
    return hot_code_build(&subject->hot, subject->binary, &code, conversion->options.jobs, conversion->warnings);
}

static struct error *explain_empty(const struct conversion *conversion, const struct selection *selection)
{
    CLEANUP(coverage_deinit) struct coverage coverage = {0};
    coverage_measure(&coverage, conversion, selection);
    struct error *error = error_new("the profile would be empty: no sample fell in code with debug info");
    VECTOR_EACH(gap, &coverage.gaps)
        error_detail(error, "%s of %s %s", text_of_share(gap->share).text, gap->unit, gap->reason);
    return error_detail(
        error, "Build the hot code with the flags from 'hotfeed flags', and give it a few seconds of real work.");
}

struct error *conversion_run(const struct conversion *conversion, struct selection *selection, struct profile *profile)
{
    VECTOR_EACH(subject, &selection->subjects) {
        struct hot_code *hot = &(*subject)->hot;
        if (!conversion->scale.from_stacks)
            estimate_executions(hot);
        if (profile->functions.count == 0) {
            line_profile_build(profile, hot);
            continue;
        }
        CLEANUP(profile_deinit) struct profile part = {0};
        line_profile_build(&part, hot);
        profile_add(profile, &part, 1);
    }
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
    MAP_DEINIT(&selection->omitted);
}
