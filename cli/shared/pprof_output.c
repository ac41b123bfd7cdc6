#include "cli/shared/pprof_output.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/frame/print.h"
#include "cli/shared/conversion_summary.h"
#include "counts/series_noun.h"
#include "emit/stacks/pprof.h"
#include "views/stacks/view_inputs.h"

#include <string.h>

static void print_summary(const struct pprof_summary *summary, const struct series *series, const char *path)
{
    bool is_piped = strcmp(path, "-") == 0;
    print_note("wrote %s: %s function%s, from %s %s%s of %s", is_piped ? "standard output" : path,
               COUNTED(summary->functions), text_of_count(summary->samples).text, series_noun(series),
               text_plural(summary->samples), series->event.name ? series->event.name : "an unnamed event");
    print_detail(
        "lines:   for %s of samples%s", text_of_share(share_of(summary->samples_with_lines, summary->samples)).text,
        summary->samples_with_lines ? "" : "; go build -pgo needs them, so build with debug info (no -ldflags=-w)");
    CLEANUP(buffer_deinit) struct buffer word = {0};
    text_append_shell_word(&word, is_piped ? "FILE" : path);
    print_detail("next:    go tool pprof -top %s", buffer_as_string(&word));
}

/* Not load_view(), which would name every stack a second time. */
static struct error *load(struct view_inputs *view, const struct converter_settings *settings, string_list inputs)
{
    TRY(converter_read(settings, inputs, (struct counts_request){.keeps_call_stacks = true}, &view->counts,
                       &view->warnings));
    struct conversion_options options = converter_conversion_options(settings);
    TRY(view_inputs_open_files(view, &options, settings->binaries, false));
    if (settings->conversion.debug_file)
        TRY(binary_use_debug_file(view->files.named.items[0], settings->conversion.debug_file));
    return NULL;
}

static struct error *write_file(struct view_inputs *view, const struct converter_settings *settings)
{
    const char *path = settings->output;
    struct weighing_request request = {.events = settings->conversion.events};
    TRY(weighing_init(&view->weighing, &view->counts, &request, &view->warnings));
    if (!view->weighing.shown.count)
        return error_detail(error_new("the recording holds no samples"),
                            "Give the program a few seconds of real work.");
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    struct pprof_summary summary;
    TRY(pprof_write(&view->files, &view->weighing, &bytes, &summary));
    TRY(file_write_atomically(path, bytes.items, bytes.count));
    if (!summary.samples_with_callers)
        warnings_add(&view->warnings,
                     error_detail(error_new("the recording has no call stacks, so the profile shows no callers"),
                                  "go build -pgo needs them. Record with -g."));
    print_warnings(&view->warnings);
    print_summary(&summary, view->weighing.shown.items[0], path);
    summary_tell_skipped(&view->counts, NULL);
    struct sufficiency sufficiency = sufficiency_of_counts(&view->counts);
    warnings_add(&view->warnings, summary_judge_samples(&sufficiency, settings, path));
    print_warnings(&view->warnings);
    return NULL;
}

struct error *pprof_output_run(const struct converter_settings *settings, string_list inputs)
{
    CLEANUP(view_inputs_deinit) struct view_inputs view = {0};
    struct error *error = load(&view, settings, inputs);
    if (!error)
        error = write_file(&view, settings);
    print_warnings(&view.warnings);
    return error;
}
