/* hotfeed diff: whether two runs are alike, and what moved. */
#include "base/text.h"
#include "cli/frame/print.h"
#include "cli/shared/view_inputs.h"
#include "emit/overview/diff_overview.h"

#include <stdio.h>
#include <string.h>

struct diff_settings {
    struct view_settings view;
    const char *work, *samples;
    double least_percent;
    bool json;
};

/* Leaves the pair as it is if there is no text. */
static struct error *parse_pair(const char *option, const char *text, double least, double *pair)
{
    const char *rest = text;
    for (enum side side = SIDE_A; text && side < SIDE_COUNT; side++) {
        char *end;
        pair[side] = strtod(rest, &end);
        if (*end != (side == SIDE_A ? ',' : '\0') || !(pair[side] >= least && pair[side] <= 1e18))
            return error_new("%s takes two positive numbers, as in 1200,1500, and not '%s'", option, text);
        rest = end + 1;
    }
    return NULL;
}

static struct error *check_usage(const struct diff_settings *settings, string_list paths, double *work, double *samples)
{
    if (paths.count != SIDE_COUNT)
        return error_new("diff takes two inputs, A and B, but got %zu", paths.count);
    if (strcmp(paths.items[SIDE_A], "-") == 0 && strcmp(paths.items[SIDE_B], "-") == 0)
        return error_new("only one input can be standard input");
    VECTOR_EACH(path, &paths)
        TRY(view_inputs_check(&settings->view, (string_list){.items = path, .count = 1}));
    TRY(parse_pair("--work", settings->work, 1e-9, work));
    return parse_pair("--samples", settings->samples, 1, samples);
}

static struct error *read_sides(const struct view_settings *settings, string_list paths, struct comparison *comparison,
                                struct diff_run *runs, struct warnings *warnings)
{
    struct view_request request = {.load.counts = {.keeps_paths = true, .keeps_call_stacks = true},
                                   .is_side_of_diff = true};
    struct view_inputs views[SIDE_COUNT] = {0};
    struct error *error = NULL;
    for (enum side side = SIDE_A; !error && side < SIDE_COUNT; side++) {
        runs[side].path = paths.items[side];
        error = view_inputs_load(&views[side], settings, (string_list){.items = &runs[side].path, .count = 1}, request);
        error = error_context(error, side == SIDE_A ? "A" : "B");
    }
    if (!error)
        error = comparison_add_sides(comparison, views, runs, settings->binaries, warnings);
    for (struct view_inputs *view = views; view < views + SIDE_COUNT; view++) {
        warnings_absorb(warnings, &view->warnings);
        VECTOR_EACH(note, &view->warnings.notes)
            warnings_note(warnings, error_context(*note, view == &views[SIDE_A] ? "A" : "B"));
        VECTOR_DEINIT(&view->warnings.notes);
        view_inputs_deinit(view);
    }
    return error;
}

static int run_diff(void *given, string_list paths)
{
    const struct diff_settings *settings = given;
    double work[SIDE_COUNT] = {0}, samples[SIDE_COUNT] = {0};
    TRY_USAGE(check_usage(settings, paths, work, samples));
    CLEANUP(comparison_deinit) struct comparison comparison = {.time_kind = settings->view.time};
    struct diff_run runs[SIDE_COUNT] = {{.work = work[SIDE_A]}, {.work = work[SIDE_B]}};
    struct warnings warnings = {0};
    struct error *error = read_sides(&settings->view, paths, &comparison, runs, &warnings);
    if (error)
        return command_end(error, &warnings);
    for (enum side side = SIDE_A; settings->samples && side < SIDE_COUNT; side++) {
        comparison.sides[side].samples = samples[side];
        runs[side].samples_are_guessed = false;
    }
    comparison_judge(&comparison);
    comparison_warn_of_limits(&comparison, runs, &warnings);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    diff_overview_write(&comparison, runs, &warnings, settings->json, &text);
    print_warnings(&warnings);
    fputs(buffer_as_string(&text), stdout);
    /* Rounding must not fail a score that is exactly at the gate. */
    if (comparison.similarity + 1e-9 >= settings->least_percent / 100)
        return STATUS_SUCCESS;
    fflush(stdout);
    print_note("the similarity, %s, is below --min-similarity %g", text_of_share(comparison.similarity).text,
               settings->least_percent);
    if (comparison.verdict != VERDICT_DIFFERENT)
        print_detail("It is within the noise, though: record for longer, or lower the gate.");
    return STATUS_GATE_NOT_MET;
}

#define FIELD(name) offsetof(struct diff_settings, name)

static const struct command_option diff_options[] = {
    OPTION("min-similarity", "PERCENT", OPTION_NUMBER, least_percent, "Exit with status 3 if the similarity is less.",
           .most = 100),
    OPTION("work", "A,B", OPTION_TEXT, work,
           "How many requests each run served, to compare times and counters per request."),
    OPTION("samples", "A,B", OPTION_TEXT, samples, "How many samples each input was made from, where it does not say."),
    FLAG("json", json, "Print one JSON document."),
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "Tell whether two runs are alike, and what moved",
    .usage = "[OPTION]... A B\n"
             "[OPTION]... --store STORE SELECTOR_A SELECTOR_B",
    .description =
        "Compares two recordings, folded texts or profiles, of one build or of two. Gives their similarity, the "
        "score that two runs of one workload would reach, their CPU time, and the functions and branches that moved by "
        "more than the "
        "noise. A function is listed by its own share, by its total with all that it calls, and by its time: on the "
        "CPU, unless --time says otherwise.",
    .examples = "hotfeed diff benchmark.data production.data\n"
                "hotfeed diff --min-similarity 80 old.prof new.prof\n"
                "hotfeed diff --work 12000,45000 --json a.data b.data\n"
                "hotfeed diff --store profiles 'search{release=\"41\"}' 'search{release=\"42\"}'",
    .groups = {{"Options", diff_options, 0}, VIEW_GROUPS(FIELD(view))},
    .settings_size = sizeof(struct diff_settings),
    .run = run_diff,
};
