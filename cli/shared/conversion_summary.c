#include "cli/shared/conversion_summary.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/frame/print.h"
#include "convert/select/coverage.h"
#include "convert/select/ranking.h"
#include "counts/series_noun.h"
#include "emit/overview/trust_overview.h"

#include <string.h>

enum {
    MOST_SPENT_NAMED = 4
};

static const double HOT_PROGRAM_SHARE = 0.01;

/* Names all samples as stored too, which is the number that `record` and `inspect` give. */
static char *describe_part(uint64_t count, const char *noun, uint64_t stored)
{
    if (count == stored)
        return string_format("%s %s%s", text_of_count(count).text, noun, text_plural(count));
    return string_format("%s %s%s (of %s %s)", text_of_count(count).text, noun, text_plural(count),
                         text_of_count(stored).text, strcmp(noun, "sample") ? "samples" : "in all");
}

static void print_source(const struct conversion *conversion)
{
    const struct scale *scale = &conversion->scale;
    uint64_t stored = 0;
    const char *timer_noun = NULL;
    VECTOR_EACH(series, &conversion->counts->series) {
        add_to_count(&stored, series_own_samples(*series));
        if (scale_weight(scale, *series) > 0 && !scale_uses_stacks(scale, *series))
            timer_noun = series_noun_with(timer_noun, *series);
    }
    for (enum sample_source source = SOURCE_HARDWARE; source <= SOURCE_SOFTWARE; source++) {
        uint64_t stacks = scale->samples_by_source[source];
        AUTO_FREE char *part = describe_part(stacks, source == SOURCE_SOFTWARE ? "trace" : "sample", stored);
        if (stacks)
            print_detail("source:  %s branch stacks, %s with %s branches", sample_source_name(source), part,
                         text_of_count(scale->branches_by_source[source]).text);
    }
    if (timer_noun) {
        AUTO_FREE char *part = describe_part(scale->samples_by_source[SOURCE_TIMER], timer_noun, stored);
        print_detail("source:  timer, %s without branch stacks, so %s", part,
                     scale->from_stacks ? "their part of the counts is estimated" : "counts are estimates");
    }
    VECTOR_EACH(note, &scale->notes)
        print_detail("scaled:  %s", *note);
}

static void print_recording_losses(const struct counts *counts)
{
    const struct recording_losses *losses = &counts->losses;
    if (losses->lost_samples)
        print_detail("lost:    %s of samples (%s) while recording",
                     text_of_share(share_of(losses->lost_samples, losses->lost_samples + counts->samples)).text,
                     text_of_count(losses->lost_samples).text);
    if (losses->throttles)
        print_detail("lost:    the kernel throttled sampling %s time%s", COUNTED(losses->throttles));
}

static void tell_skipped(struct error *error, uint64_t count, const char *noun, const char *rest)
{
    AUTO_FREE char *line =
        string_format("skipped: %s %s%s%s", text_of_count(count).text, noun, text_plural(count), rest);
    if (count && error)
        error_detail(error, "%s", line);
    else if (count)
        print_detail("%s", line);
}

void summary_tell_skipped(const struct counts *counts, struct error *error)
{
    tell_skipped(error, counts->losses.damaged_records, "damaged record", "");
    tell_skipped(error, counts->losses.skipped_lines, "line", " that held no record");
}

void summary_print_recording(const struct conversion *conversion, bool follows_recorder)
{
    if (!follows_recorder) {
        print_source(conversion);
        print_recording_losses(conversion->counts);
    } else if (!conversion->scale.from_stacks) {
        print_detail("counts:  estimated, since the samples have no branch stacks");
    }
    double estimated = conversion->scale.estimated, omitted = conversion->scale.omitted;
    if (estimated > 0)
        print_detail("estimated: %s of CPU time, which gave no branch stacks, from its timer samples",
                     text_of_share(estimated).text);
    if (omitted > 0)
        print_detail("omitted: %s of CPU time, which has timer samples but no branch stacks; "
                     "code that ran only then looks cold",
                     text_of_share(omitted).text);
}

static void print_context_losses(const struct context_losses *losses, const char *path)
{
    for (enum context_loss loss = 0; loss < CONTEXT_LOSS_COUNT; loss++)
        if (losses->lost[loss])
            print_detail("%s %s of samples (%s) in %s %s", loss >= CONTEXT_BROKEN_STACK ? "cut:    " : "dropped:",
                         text_of_share(share_of(losses->lost[loss], losses->samples)).text,
                         text_of_count(losses->lost[loss]).text, path_base_name(path), context_loss_reason(loss));
}

void summary_print_profile(const struct conversion *conversion, const struct selection *selection, size_t functions,
                           const char *path)
{
    CLEANUP(buffer_deinit) struct buffer binaries = {0};
    VECTOR_EACH(subject, &selection->subjects) {
        buffer_text(&binaries, binaries.count ? ", " : "");
        binary_source_describe(&conversion->options.source, (*subject)->binary, &binaries);
    }
    for (size_t i = 0; i < MIN_OF(selection->spent.count, (size_t)MOST_SPENT_NAMED); i++)
        buffer_format(&binaries, ", %s", selection->spent.items[i].description);
    if (selection->spent.count > MOST_SPENT_NAMED)
        buffer_format(&binaries, " and %zu more", selection->spent.count - MOST_SPENT_NAMED);
    print_note("wrote %s: %s function%s of %s", strcmp(path, "-") ? path : "standard output", COUNTED(functions),
               buffer_as_string(&binaries));
    CLEANUP(coverage_deinit) struct coverage coverage = {0};
    coverage_measure(&coverage, conversion, selection);
    print_detail("mapped:  %s of %s", text_of_share(coverage.mapped).text, coverage.unit);
    VECTOR_EACH(gap, &coverage.gaps)
        print_detail("dropped: %s of %s %s", text_of_share(gap->share).text, gap->unit, gap->reason);
    VECTOR_EACH(subject, &selection->subjects)
        print_context_losses(&(*subject)->context_losses, binary_path((*subject)->binary));
    VECTOR_EACH(spent, &selection->spent)
        print_context_losses(&spent->context_losses, spent->path);
}

void summary_print_other_programs(const struct conversion *conversion, const struct selection *selection)
{
    const struct module *chosen = selection->subjects.items[0]->program;
    if (!chosen)
        return;
    AUTO_VECTOR ranking programs = rank_programs(conversion);
    VECTOR_EACH(program, &programs)
        if (!binary_source_joins(&conversion->options.source, program->module, chosen) &&
            program->share >= HOT_PROGRAM_SHARE)
            print_detail("not in:  %s (%s) is another program; --output-dir writes a profile for each",
                         program->module->path, text_of_share(program->share).text);
}

void summary_print_next_step(const char *command, bool needs_renaming)
{
    if (needs_renaming)
        print_detail("rename:  the profile, since the shell would split or expand its name in the flags");
    print_detail("next:    %s", command);
}

struct error *summary_judge_samples(const struct sufficiency *sufficiency, const struct converter_settings *settings,
                                    const char *path)
{
    if (sufficiency->is_enough || !sufficiency->samples)
        return NULL;
    AUTO_FREE char *reason = sufficiency_reason(sufficiency), *advice = sufficiency_advice(sufficiency);
    struct error *warning =
        error_new("too few samples for %s: %s", strcmp(path, "-") ? path : "a good profile", reason);
    return error_detail(warning, "%s%s", advice,
                        settings->source.read ? " Or take in more windows, by --since or the selector." : "");
}
