#include "cli/shared/view_inputs.h"

#include "cli/frame/progress.h"
#include "cli/shared/input_options.h"

#define FIELD(name) offsetof(struct view_settings, name)

const struct command_option view_filter_options[] = {
    OPTION("pid", "PID|NAME", OPTION_LIST, filter.processes, "Only this process; may be repeated."),
    OPTION("thread", "TID|NAME", OPTION_LIST, filter.threads, "Only this thread; may be repeated."),
    OPTION("in", "BINARY", OPTION_LIST, filter.binaries,
           "Only the code of the binary with this name or path; may be repeated."),
    OPTION("event", "NAME", OPTION_LIST, filter.events,
           "Only this event. By default: the one that tells where time went."),
    OPTION("time", "KIND", OPTION_CHOICE, time,
           "Time spent running (cpu, the default), blocked (off-cpu) or both (wall); see record --off-cpu.",
           .choices = (const char *const[]){"cpu", "off-cpu", "wall", NULL}),
    OPTION("from", "SECONDS", OPTION_DURATION, filter.from, "Only from this long after each recording's first sample."),
    OPTION("to", "SECONDS", OPTION_DURATION, filter.to, "Only up to this long after it.", .least = 1e-6),
    FLAG("skip-warmup", filter.skips_warmup, WARMUP_OPTION_HELP),
    {0},
};

const struct command_option view_binary_options[] = {
    OPTION("binary", "ELF", OPTION_LIST, binaries,
           "A recorded binary that is now elsewhere, or its unstripped copy; may be repeated."),
    OPTION("symfs", "DIR", OPTION_TEXT, conversion.binaries.symfs,
           "Look for the recorded files below this folder first."),
    OPTION("debug-dir", "DIR", OPTION_LIST, conversion.binaries.debug_directories,
           "Where to look for separate debug files, in place of /usr/lib/debug; may be repeated."),
    {0},
};

struct error *view_inputs_check(const struct view_settings *settings, string_list paths)
{
    const struct query_settings *query = &settings->query;
    if (!query->store.url)
        return query_settings_are_given(query) || query->store.endpoint
                   ? error_new("--since, --until, --build-id and --endpoint need --store")
                   : NULL;
    if (filter_needs_samples(&settings->filter))
        return error_detail(error_new("a store holds sums, which --pid, --thread, --in, --from, --to and --skip-warmup "
                                      "cannot take apart"),
                            "Choose with the selector, --since, --until and --build-id.");
    CLEANUP(store_query_deinit) struct store_query trial = {0};
    return store_query_parse(&trial, query, paths);
}

static struct error *read_store(struct view_inputs *view, const struct query_settings *query, string_list selectors,
                                const struct counts_request *request, const string_list *split_labels)
{
    CLEANUP(store_query_deinit) struct store_query stored = {0};
    struct counts_sum_options keeps = {.keeps_paths = request->keeps_paths,
                                       .keeps_call_stacks = request->keeps_call_stacks,
                                       .keeps_callers = request->keeps_callers};
    TRY(store_query_parse(&stored, query, selectors));
    stored.query.split_labels = split_labels;
    TRY(store_settings_open(&query->store, false, &stored.store));
    TRY(store_query_gather(&stored, &keeps));
    TRY(store_query_add_to(&stored, request, &view->counts));
    store_query_print(&stored, &view->counts);
    TRY(store_query_fetch(&stored, &view->counts, (struct binary_request){.with_system_libraries = true}));
    counts_absorb(&view->counts, &stored.gathering.sliced);
    view->fetched = stored.binaries.held;
    view->debuts = stored.gathering.intake.debuts;
    stored.binaries.held = (struct held_files){0};
    stored.gathering.intake.debuts = (build_debuts){0};
    return NULL;
}

struct error *view_inputs_load(struct view_inputs *view, const struct view_settings *settings, string_list paths,
                               struct view_request request)
{
    request.conversion = settings->conversion;
    inputs_read_environment(&request.conversion.binaries);
    struct counts_request *counts = &request.load.counts;
    counts->filter = &settings->filter;
    counts->search = (struct file_search){settings->binaries, &request.conversion.binaries};
    counts->keeps_off_cpu |= settings->time != TIME_CPU;
    request.load.listener = &terminal_listener;
    request.weighing =
        (struct weighing_request){.events = settings->filter.events,
                                  .time = settings->time,
                                  .layout = counts->keeps_call_stacks ? settings->layout : EVENTS_IN_COLUMNS,
                                  .weight = settings->weight};
    if (!settings->query.store.url)
        return load_view(paths, &request, view);
    TRY(read_store(view, &settings->query, paths, counts, request.store_labels));
    request.conversion.source = (struct binary_source){.held = &view->fetched, .debuts = &view->debuts};
    return load_view((string_list){0}, &request, view);
}

struct error *view_inputs_annotate(struct view_inputs *view, struct annotate_options options,
                                   struct annotation *annotation)
{
    options.weighing = &view->weighing;
    /* Inputs without a common scale are still shown, as they were recorded. */
    enum scale_use use = view->conversion.options.raw_counts ? USE_RAW_STACKS : USE_WEIGHED_STACKS;
    error_destroy(scale_choose(&view->conversion.scale, &view->counts, use, (string_list){0}, NULL));
    return annotation_build(annotation, &view->files, &options);
}
