/* hotfeed view: one page to explore a recording or a store. */
#include "cli/frame/print.h"
#include "cli/shared/page_output.h"
#include "load/input_kind.h"
#include "toolchain/edits.h"

#define FIELD(name) offsetof(struct page_settings, name)

struct page_settings {
    struct view_settings view;
    const char *output;
    string_list base, labels, source_maps;
    uint64_t top;
    bool intel;
};

static struct error *check_arguments(const struct page_settings *settings, string_list paths)
{
    if (!paths.count)
        return error_new("no input is named");
    if (!settings->output)
        return error_new("no output is named: give -o PAGE, or -o - for standard output");
    if (settings->labels.count && !settings->view.query.store.url)
        return error_new("--by needs --store, since only a store has labels");
    TRY(source_maps_check(settings->source_maps));
    TRY(view_inputs_check(&settings->view, paths));
    return settings->base.count ? view_inputs_check(&settings->view, settings->base) : NULL;
}

static struct error *write_page(const struct page_settings *settings, string_list paths)
{
    TRY(inputs_check_output(settings->output, paths));
    TRY(inputs_check_output(settings->output, settings->base));
    return page_output_write(&(struct page_request){.output = settings->output,
                                                    .view = &settings->view,
                                                    .inputs = paths,
                                                    .base = settings->base,
                                                    .labels = settings->labels,
                                                    .listings = {.most_functions = settings->top,
                                                                 .lists_callers = true,
                                                                 .shows_unnamed = true,
                                                                 .folds = true,
                                                                 .intel_syntax = settings->intel,
                                                                 .source_maps = settings->source_maps}});
}

static int run_view(void *given, string_list paths)
{
    const struct page_settings *settings = given;
    TRY_USAGE(check_arguments(settings, paths));
    return command_end(write_page(settings, paths), NULL);
}

static const struct command_option page_options[] = {
    OPTION("output", "PAGE", OPTION_TEXT, output, "Where to write the page; - is standard output.", .letter = 'o'),
    OPTION("diff", "BASE", OPTION_LIST, base, "Compare with this input; may be repeated."),
    OPTION("by", "LABEL", OPTION_LIST, labels,
           "Split a store's timeline by this label too, beside build and service; may be repeated."),
    OPTION("top", "N", OPTION_COUNT, top,
           "Hold the source and instructions of the N hottest functions (default: up to 250,000 instructions).",
           .least = 1),
    OPTION("source-map", "OLD=NEW", OPTION_LIST, source_maps,
           "Look in the folder NEW for source that was built in OLD; may be repeated."),
    FLAG("intel", intel, "Write x86 instructions in Intel's syntax, not AT&T's."),
    {0},
};

const struct command view_command = {
    .name = "view",
    .summary = "Write a page to explore a recording or a store",
    .usage = "[OPTION]... -o PAGE INPUT...\n"
             "[OPTION]... -o PAGE --store STORE [--by LABEL] SELECTOR",
    .description = "Writes one HTML file that needs no server and no network: a timeline, a flame graph, call trees, a "
                   "table of functions, and their source and instructions. It compares two recordings, ranges of time "
                   "or releases. Record with -g to get whole stacks. The page holds source lines.",
    .examples = "hotfeed view -o run.html perf.data\n"
                "hotfeed view --diff before.data -o change.html after.data\n"
                "hotfeed view --store s3://profiles --since 7d --by zone -o week.html '{service=\"search\"}'",
    .groups = {{"Options", page_options, 0}, VIEW_GROUPS(FIELD(view))},
    .settings_size = sizeof(struct page_settings),
    .run = run_view,
};
