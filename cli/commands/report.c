/* hotfeed report: where the time went, or which data the memory samples touched. */
#include "emit/overview/report.h"
#include "base/file.h"
#include "cli/frame/print.h"
#include "cli/shared/view_inputs.h"
#include "load/input_kind.h"

#include <string.h>

enum {
    DEFAULT_ROWS = 30,
    ORDER_NOT_GIVEN = TOP_BY_TOTAL + 1,
};

struct report_settings {
    const char *output;
    enum top_key key;
    unsigned order; /* an enum top_order, or ORDER_NOT_GIVEN */
    const char *callers, *callees;
    const char *top; /* as text, since 0 is not the same as none */
    bool memory, json;
    struct view_settings view;
};

static struct error *write_list(const struct report_settings *settings, struct view_inputs *view,
                                struct report_options *options, struct buffer *text)
{
    const char *name = settings->callers ? settings->callers : settings->callees;
    enum top_order usual = name ? TOP_BY_TOTAL : TOP_BY_SELF;
    CLEANUP(neighbours_deinit)
    struct neighbours found = {
        .name = name,
        .kind = settings->callers ? NEIGHBOUR_CALLERS : NEIGHBOUR_CALLEES,
        .list = {.key = settings->key,
                 .order = settings->order == ORDER_NOT_GIVEN ? usual : (enum top_order)settings->order}};
    if (name)
        TRY(neighbours_find(&found, &view->stacks, &view->files));
    else
        top_list_build(&found.list, &view->stacks);
    report_write(view, &found.list, name ? &found : NULL, options, text);
    return NULL;
}

static struct error *write_report(const struct report_settings *settings, string_list paths, struct view_inputs *view,
                                  struct report_options *options)
{
    const char *output = settings->output ? settings->output : "-";
    TRY(inputs_check_output(output, paths));
    struct counts_request keeps = {.keeps_data_accesses = settings->memory, .keeps_call_stacks = !settings->memory};
    TRY(view_inputs_load(view, &settings->view, paths, (struct view_request){.load.counts = keeps}));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (settings->memory)
        TRY(memory_report_write(&view->files, &settings->view.filter, options, &text));
    else
        TRY(write_list(settings, view, options, &text));
    print_warnings(&view->warnings);
    return file_write_atomically(output, text.items, text.count);
}

static struct error *check_usage(const struct report_settings *settings, string_list paths)
{
    if (!paths.count)
        return error_new("report needs a recording, or - for standard input");
    if (settings->top && (!*settings->top || settings->top[strspn(settings->top, "0123456789")]))
        return error_new("--top takes a whole number, not '%s'", settings->top);
    if (settings->memory && (settings->key != TOP_FUNCTION || settings->view.time != TIME_CPU))
        return error_new("--memory cannot be used with --by or --time");
    const char *name = settings->callers ? settings->callers : settings->callees;
    if (settings->callers && settings->callees)
        return error_new("give either --callers or --callees");
    if (name && !*name)
        return error_new("--callers and --callees take the name of a function");
    if (name && settings->key == TOP_THREAD)
        return error_detail(error_new("--callers and --callees cannot be used with --by thread"),
                            "Choose a thread with --thread.");
    if (settings->memory && (name || settings->order != ORDER_NOT_GIVEN))
        return error_new("--memory cannot be used with --callers, --callees or --sort");
    if (settings->memory && settings->view.query.store.url)
        return error_new("--memory needs a recording, since a store holds no data addresses");
    return view_inputs_check(&settings->view, paths);
}

static int run_report(void *given, string_list paths)
{
    const struct report_settings *settings = given;
    TRY_USAGE(check_usage(settings, paths));
    struct report_options options = {.as_json = settings->json};
    options.most_rows = settings->top ? strtoull(settings->top, NULL, 10) : settings->json ? 0 : DEFAULT_ROWS;
    CLEANUP(view_inputs_deinit) struct view_inputs view = {0};
    struct error *error = write_report(settings, paths, &view, &options);
    VECTOR_DEINIT(&options.events);
    return command_end(error, &view.warnings);
}

#define FIELD(name) offsetof(struct report_settings, name)

static const struct command_option report_options[] = {
    OPTION("by", "KEY", OPTION_CHOICE, key, "What a row stands for (default function).", .choices = top_key_names),
    OPTION("sort", "COLUMN", OPTION_CHOICE, order,
           "What the rows are sorted by (default self, and total for callers and callees).",
           .choices = top_order_names),
    OPTION("callers", "NAME", OPTION_TEXT, callers, "Split this function's time by who called it."),
    OPTION("callees", "NAME", OPTION_TEXT, callees, "Split this function's time by what it called."),
    FLAG("memory", memory, "Show memory samples by data symbol, cache level, NUMA locality and latency."),
    OPTION("top", "N", OPTION_TEXT, top, "Show this many rows, or all for 0 (default 30, and all in JSON)."),
    FLAG("json", json, "Print one JSON document."),
    OPTION("output", "FILE", OPTION_TEXT, output, "Where to write (default: standard output).", .letter = 'o'),
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "List where the time goes",
    .usage = "[--by function|line|binary|thread] [OPTIONS] INPUT...\n"
             "(--callers NAME | --callees NAME) [OPTIONS] INPUT...\n"
             "--memory [OPTIONS] INPUT...\n"
             "[OPTIONS] --store STORE SELECTOR",
    .description =
        "Lists the hottest functions, lines, binaries or threads. Self is the share of a row's own code, and "
        "total adds all that it calls or has inlined. Inputs are perf.data, the text of perf script, or folded stacks.",
    .examples = "hotfeed report perf.data\n"
                "hotfeed report --by line --top 10 --thread worker perf.data\n"
                "hotfeed report --sort total perf.data\n"
                "hotfeed report --callers malloc perf.data\n"
                "hotfeed report --time off-cpu perf.data\n"
                "hotfeed report --memory perf.data",
    .groups = {{"Options", report_options, 0}, VIEW_GROUPS(FIELD(view))},
    .settings_size = sizeof(struct report_settings),
    .defaults = &(const struct report_settings){.order = ORDER_NOT_GIVEN},
    .run = run_report,
};
