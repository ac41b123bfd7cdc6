#include "cli/conversion_summary.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/print.h"
#include "convert/coverage.h"
#include "convert/ranking.h"

#include <string.h>

static const double HOT_PROGRAM_SHARE = 0.01;

static void print_source(const struct conversion *conversion)
{
    const struct scale *scale = &conversion->scale;
    for (enum sample_source source = SOURCE_HARDWARE; source <= SOURCE_SOFTWARE; source++) {
        uint64_t samples = scale->samples_by_source[source];
        if (samples)
            print_detail("source:  %s branch stacks, %s sample%s with %s branches", sample_source_name(source),
                         text_of_count(samples).text, text_plural(samples),
                         text_of_count(scale->branches_by_source[source]).text);
    }
    uint64_t ticks = scale->samples_by_source[SOURCE_TIMER];
    if (ticks)
        print_detail("source:  timer, %s sample%s without branch stacks, so %s", text_of_count(ticks).text,
                     text_plural(ticks),
                     scale->from_stacks ? "their part of the counts is estimated" : "counts are estimates");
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
        print_detail("lost:    the kernel throttled sampling %s time%s", text_of_count(losses->throttles).text,
                     text_plural(losses->throttles));
}

void summary_print_skipped(const struct counts *counts)
{
    const struct recording_losses *losses = &counts->losses;
    if (losses->damaged_records)
        print_detail("skipped: %s damaged record%s", text_of_count(losses->damaged_records).text,
                     text_plural(losses->damaged_records));
    if (losses->skipped_lines)
        print_detail("skipped: %s line%s that held no record", text_of_count(losses->skipped_lines).text,
                     text_plural(losses->skipped_lines));
}

void summary_print_recording(const struct conversion *conversion, bool follows_recorder)
{
    if (!follows_recorder) {
        print_source(conversion);
        print_recording_losses(conversion->counts);
    } else if (!conversion->scale.from_stacks) {
        print_detail("counts:  estimated, since the samples have no branch stacks");
    }
    if (conversion->scale.untraced > 0)
        print_detail("omitted: %s of CPU time, which has timer samples but no branch stacks; "
                     "code that ran only then looks cold",
                     text_of_share(conversion->scale.untraced).text);
}

static void print_context_losses(const struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects) {
        const struct context_losses *losses = &(*subject)->context_losses;
        for (enum context_loss loss = 0; loss < CONTEXT_LOSS_COUNT; loss++)
            if (losses->lost[loss])
                print_detail("%s %s of samples (%s) in %s %s", loss == CONTEXT_BROKEN_STACK ? "cut:    " : "dropped:",
                             text_of_share(share_of(losses->lost[loss], losses->samples)).text,
                             text_of_count(losses->lost[loss]).text, path_base_name(binary_path((*subject)->binary)),
                             context_loss_reason(loss));
    }
}

void summary_print_profile(const struct conversion *conversion, const struct selection *selection, size_t functions,
                           const char *path)
{
    CLEANUP(buffer_deinit) struct buffer binaries = {0};
    VECTOR_EACH(subject, &selection->subjects) {
        buffer_format(&binaries, "%s%s", binaries.count ? ", " : "", binary_path((*subject)->binary));
        if (conversion->options.is_from_store)
            buffer_format(&binaries, " (%.12s)", build_id_format(binary_build_id((*subject)->binary)).text);
    }
    print_note("wrote %s: %s function%s of %s", strcmp(path, "-") ? path : "standard output",
               text_of_count(functions).text, text_plural(functions), buffer_as_string(&binaries));
    CLEANUP(coverage_deinit) struct coverage coverage = {0};
    coverage_measure(&coverage, conversion, selection);
    print_detail("mapped:  %s of %s", text_of_share(coverage.mapped).text, coverage.unit);
    VECTOR_EACH(gap, &coverage.gaps)
        print_detail("dropped: %s of %s %s", text_of_share(gap->share).text, gap->unit, gap->reason);
    print_context_losses(selection);
}

void summary_print_other_programs(const struct conversion *conversion, const struct selection *selection)
{
    const struct module *chosen = selection->subjects.items[0]->program;
    if (!chosen)
        return;
    CLEANUP(ranking_deinit) ranking programs = rank_programs(conversion);
    VECTOR_EACH(program, &programs)
        if (!programs_are_one(conversion, program->module, chosen) && program->share >= HOT_PROGRAM_SHARE)
            print_detail("not in:  %s (%s) is another program; --output-dir writes a profile for each",
                         program->module->path, text_of_share(program->share).text);
}

void summary_print_next_step(const char *command, bool needs_renaming)
{
    if (needs_renaming)
        print_detail("rename:  the profile, since the shell would split or expand its name in the flags");
    print_detail("next:    %s", command);
}
