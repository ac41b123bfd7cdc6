#include "cli/shared/view_inputs.h"

#include "base/text.h"
#include "cli/frame/progress.h"
#include "cli/shared/input_options.h"
#include "load/load.h"

#include <string.h>

#define FIELD(name) offsetof(struct view_settings, name)

const struct command_option view_filter_options[] = {
    {.name = "pid",
     .type = OPTION_LIST,
     .field = FIELD(filter.processes),
     .value = "PID|NAME",
     .help = "Only this process; may be repeated."},
    {.name = "thread",
     .type = OPTION_LIST,
     .field = FIELD(filter.threads),
     .value = "TID|NAME",
     .help = "Only this thread; may be repeated."},
    {.name = "in",
     .type = OPTION_LIST,
     .field = FIELD(filter.binaries),
     .value = "BINARY",
     .help = "Only the code of the binary with this name or path; may be repeated."},
    {.name = "event",
     .type = OPTION_LIST,
     .field = FIELD(filter.events),
     .value = "NAME",
     .help = "Only this event. By default: the one that tells where time went."},
    {.name = "time",
     .type = OPTION_CHOICE,
     .field = FIELD(time),
     .value = "KIND",
     .choices = (const char *const[]){"cpu", "off-cpu", "wall", NULL},
     .help = "Time spent running (default), blocked, or both; see record --off-cpu."},
    {.name = "from",
     .type = OPTION_DURATION,
     .field = FIELD(filter.from),
     .value = "SECONDS",
     .help = "Only from this long after each recording's first sample."},
    {.name = "to",
     .type = OPTION_DURATION,
     .field = FIELD(filter.to),
     .value = "SECONDS",
     .least = 1e-6,
     .help = "Only up to this long after it."},
    {.name = "skip-warmup", .type = OPTION_FLAG, .field = FIELD(filter.skips_warmup), .help = WARMUP_OPTION_HELP},
    {0},
};

const struct command_option view_binary_options[] = {
    {.name = "binary",
     .type = OPTION_LIST,
     .field = FIELD(binaries),
     .value = "ELF",
     .help = "A recorded binary that is now elsewhere, or its unstripped copy; may be repeated."},
    {.name = "symfs",
     .type = OPTION_TEXT,
     .field = FIELD(conversion.binaries.symfs),
     .value = "DIR",
     .help = "Look for the recorded files below this folder first."},
    {.name = "debug-dir",
     .type = OPTION_LIST,
     .field = FIELD(conversion.binaries.debug_directories),
     .value = "DIR",
     .help = "Where to look for separate debug files, in place of /usr/lib/debug; may be repeated."},
    {0},
};

static struct error *check_time(const struct view_inputs *view)
{
    bool has_waits = false, has_others = view->stacks.stacks.count > 0;
    VECTOR_EACH(each, &view->counts.series) {
        const struct series *series = *each;
        has_waits |= series->event.is_off_cpu;
        has_others |= !series->event.is_off_cpu;
    }
    if (view->settings->time == TIME_CPU)
        return has_waits && !has_others
                   ? error_detail(error_new("all samples are of time off the CPU"), "Add --time off-cpu.")
                   : NULL;
    if (view->stacks.stacks.count)
        return error_new("--time cannot be used with folded stacks, which do not say what they count");
    if (has_waits || (!has_others && view->counts.filtered_out) ||
        (view->counts.filtered_out && view->settings->time == TIME_WALL))
        return NULL;
    return error_detail(error_new("there are no samples of time off the CPU"),
                        "Record with --off-cpu. If you did, no chosen thread was blocked.");
}

static struct error *check_not_empty(const struct view_inputs *view)
{
    const struct counts *counts = &view->counts;
    if (view->stacks.stacks.count)
        return NULL;
    if (!counts->samples && counts->filtered_out)
        return error_detail(error_new("no sample passes the filters"),
                            "'hotfeed inspect' shows what the recording holds.");
    if (!counts->samples)
        return error_detail(error_new("the recording holds no samples"),
                            "Give the program a few seconds of real work.");
    return NULL;
}

struct error *view_inputs_check(const struct view_settings *settings, string_list paths)
{
    const struct query_settings *query = &settings->query;
    const struct sample_filter *filter = &settings->filter;
    if (!query->store.url)
        return query_settings_are_given(query) || query->store.endpoint
                   ? error_new("--since, --until, --build-id and --endpoint need --store")
                   : NULL;
    if (filter->processes.count || filter->threads.count || filter->binaries.count || filter->from > 0 ||
        filter->to > 0 || filter->skips_warmup)
        return error_detail(error_new("a store holds sums, which --pid, --thread, --in, --from, --to and --skip-warmup "
                                      "cannot take apart"),
                            "Choose with the selector, --since, --until and --build-id.");
    CLEANUP(store_query_deinit) struct store_query trial = {0};
    return store_query_parse(&trial, query, paths);
}

static struct error *read_store(struct view_inputs *view, string_list selectors)
{
    struct store_query *stored = &view->stored;
    struct counts_sum_options keeps = {.keeps_paths = view->request.keeps_paths,
                                       .keeps_call_stacks = view->request.keeps_call_stacks};
    TRY(store_query_parse(stored, &view->settings->query, selectors));
    TRY(store_settings_open(&view->settings->query.store, false, &stored->store));
    TRY(store_query_gather(stored, &keeps));
    TRY(store_query_add_to(stored, &view->request, &view->counts));
    store_query_print(stored, &view->counts);
    return store_query_fetch(stored, &view->counts, (struct binary_request){.with_system_libraries = true});
}

struct error *view_inputs_load(struct view_inputs *view, const struct view_settings *settings, string_list paths,
                               bool with_stacks)
{
    view->settings = settings;
    view->request.filter = &settings->filter;
    view->request.search = (struct file_search){settings->binaries, &settings->conversion.binaries};
    view->request.keeps_call_stacks = with_stacks;
    view->request.keeps_off_cpu = settings->time != TIME_CPU;
    if (settings->query.store.url)
        TRY(read_store(view, paths));
    else
        TRY(load_inputs(paths, &(struct load_request){.counts = view->request, .listener = &terminal_listener},
                        &(struct load_result){.counts = &view->counts, .stacks = with_stacks ? &view->stacks : NULL},
                        &view->warnings));
    TRY(check_time(view));
    TRY(check_not_empty(view));
    struct weighing_request request = {.events = settings->filter.events,
                                       .time = settings->time,
                                       .layout = with_stacks ? settings->layout : EVENTS_IN_COLUMNS,
                                       .weight = settings->weight,
                                       .has_folded = view->stacks.stacks.count > 0};
    TRY(weighing_init(&view->weighing, &view->counts, &request, &view->warnings));
    view->conversion =
        (struct conversion){.counts = &view->counts, .options = settings->conversion, .warnings = &view->warnings};
    view->conversion.options.binaries.warnings = &view->warnings;
    view->conversion.options.source.debuts = settings->query.store.url ? &view->stored.gathering.intake.debuts : NULL;
    view->conversion.options.source.held = &view->stored.binaries.held;
    inputs_read_environment(&view->conversion.options.binaries);
    view->files.conversion = &view->conversion;
    VECTOR_EACH(path, &settings->binaries) {
        size_t opened = view->files.named.count;
        struct error *error = module_files_name(&view->files, *path);
        if (error && !(view->allows_other_binaries && view->files.named.count > opened))
            return error;
        error_destroy(error);
    }
    if (with_stacks)
        TRY(stack_table_add_counts(&view->stacks, &view->files));
    stack_table_weigh(&view->stacks, &view->weighing);
    return NULL;
}

void view_inputs_deinit(struct view_inputs *view)
{
    weighing_deinit(&view->weighing);
    stack_table_deinit(&view->stacks);
    module_files_deinit(&view->files);
    conversion_deinit(&view->conversion);
    counts_deinit(&view->counts);
    store_query_deinit(&view->stored);
    warnings_deinit(&view->warnings);
}
