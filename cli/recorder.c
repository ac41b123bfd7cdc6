#include "cli/recorder.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/print.h"
#include "collect/live/perf_writer.h"
#include "collect/live/session.h"

#include <errno.h>
#include <string.h>

#define FIELD(name) offsetof(struct recorder_settings, name)

static const char *const source_names[] = {"auto", "hardware", "software", "timer", NULL};

const struct command_option recorder_options[] = {
    {.name = "source",
     .type = OPTION_CHOICE,
     .field = FIELD(events.source),
     .value = "SOURCE",
     .choices = source_names,
     .help = "Where samples come from; auto takes the best that works."},
    {.name = "duration",
     .type = OPTION_DURATION,
     .field = FIELD(duration),
     .value = "SECONDS",
     .least = 0.001,
     .help = "Stop after this long, and end the command."},
    {.name = "pid",
     .letter = 'p',
     .type = OPTION_LIST,
     .field = FIELD(target.pids),
     .value = "PID,...",
     .help = "Record running processes, with their threads and children."},
    {.name = "all-cpus",
     .letter = 'a',
     .type = OPTION_FLAG,
     .field = FIELD(target.all_cpus),
     .help = "Record every process."},
    {.name = "cpu",
     .letter = 'C',
     .type = OPTION_TEXT,
     .field = FIELD(target.cpus),
     .value = "LIST",
     .help = "Record what runs on these CPUs, as in 0-3,8."},
    {.name = "cgroup",
     .type = OPTION_TEXT,
     .field = FIELD(target.cgroup),
     .value = "PATH",
     .help = "Record a cgroup and those below it."},
    {.name = "call-chains",
     .letter = 'g',
     .type = OPTION_FLAG,
     .field = FIELD(events.call_chains),
     .help = "Record call chains, by frame pointers."},
    {.name = "event",
     .letter = 'e',
     .type = OPTION_LIST,
     .field = FIELD(events.events),
     .value = "EVENT,...",
     .help = "Sample these events: a name, rNNNN or pmu/term=value/, with modifiers such as :upp."},
    {.name = "freq",
     .letter = 'F',
     .type = OPTION_COUNT,
     .field = FIELD(events.frequency),
     .value = "HZ",
     .least = 1,
     .help = "Take this many samples a second."},
    {.name = "count",
     .letter = 'c',
     .type = OPTION_COUNT,
     .field = FIELD(events.period),
     .value = "PERIOD",
     .least = 1,
     .help = "Take a sample every PERIOD events."},
    {.name = "branch-any",
     .letter = 'b',
     .type = OPTION_FLAG,
     .field = FIELD(events.any_branches),
     .help = "Record branch stacks of all taken branches."},
    {.name = "branch-filter",
     .letter = 'j',
     .type = OPTION_TEXT,
     .field = FIELD(events.branch_filter),
     .value = "KIND,...",
     .help = "Record branch stacks of these kinds, as in any_call,u."},
    {.name = "data",
     .letter = 'd',
     .type = OPTION_FLAG,
     .field = FIELD(events.data_addresses),
     .help = "Record data addresses."},
    {0},
};

/* What one recording owns. */
struct recorder {
    struct target target;
    struct event_plan plan;
    struct buffer own_arguments;
    string_list command_line; /* points into own_arguments */
    struct perf_writer *writer;
    struct session *session;
    struct warnings warnings;
};

static void recorder_deinit(struct recorder *recorder)
{
    session_destroy(recorder->session);
    perf_writer_destroy(recorder->writer);
    VECTOR_DEINIT(&recorder->command_line);
    buffer_deinit(&recorder->own_arguments);
    event_plan_deinit(&recorder->plan);
    target_deinit(&recorder->target);
    warnings_deinit(&recorder->warnings);
}

struct error *recorder_check(const struct recorder_settings *settings, string_list command)
{
    enum target_kind kind = target_request_kind(&settings->target);
    if (kind == TARGET_COMMAND && !command.count)
        return error_detail(error_new("there is nothing to record"),
                            "Give a command after --, or one of -p, -a, -C and --cgroup.");
    if (kind == TARGET_CPUS && settings->events.source == CHOOSE_SOFTWARE)
        return error_new("--source software cannot be used with -a or -C");
    TRY(target_request_check(&settings->target));
    return event_request_check(&settings->events);
}

static void read_command_line(struct recorder *recorder)
{
    error_destroy(file_read("/proc/self/cmdline", &recorder->own_arguments));
    const char *words = buffer_as_string(&recorder->own_arguments);
    for (size_t at = 0; at < recorder->own_arguments.count; at += strlen(words + at) + 1)
        VECTOR_PUSH(&recorder->command_line, words + at);
}

static struct error *record_to_file(struct recorder *recorder, const struct recorder_settings *settings,
                                    string_list command, const char *path, bool temporary)
{
    TRY(target_init(&recorder->target, &settings->target));
    read_command_line(recorder);
    struct perf_writer_options output = {.path = path, .keep_old = !temporary, .command_line = recorder->command_line};
    TRY(perf_writer_create(&output, &recorder->writer));
    TRY(event_plan_find(&settings->events, &recorder->plan, &recorder->warnings));
    recorder->session = session_create(&(struct session_options){
        .plan = &recorder->plan,
        .target = &recorder->target,
        .command = command.count ? command.items : NULL,
        .duration = settings->duration,
        .sink = perf_writer_sink(recorder->writer),
        .warnings = &recorder->warnings,
    });
    TRY(session_start(recorder->session));
    print_warnings(&recorder->warnings);
    if (!command.count && settings->duration <= 0)
        print_note("recording; press Ctrl-C to stop");
    TRY(session_run(recorder->session));
    return perf_writer_finish(recorder->writer);
}

static void print_summary(const struct event_plan *plan, const struct session_summary *summary, const char *path)
{
    const struct record_tally *tally = &summary->tally;
    print_note("recorded %s sample%s in %.1f s%s%s", text_of_count(tally->samples).text, text_plural(tally->samples),
               summary->seconds, path ? " to " : "", path ? path : "");
    print_detail("source: %s (%s)", sample_source_name(plan->source), plan->description);
    if (plan->passed_over[0])
        print_detail("why: %s", plan->passed_over);
    uint64_t lost = tally->lost_in_rings + tally->lost_in_hardware;
    print_detail("lost: %s (%s); throttled: %s time%s", text_of_count(lost).text,
                 text_of_share(share_of(lost, lost + tally->samples)).text, text_of_count(tally->throttles).text,
                 text_plural(tally->throttles));
    if (lost || tally->throttles)
        print_detail("To lose fewer, sample less often with -F or -c.");
    if (!tally->samples)
        print_detail("The target did too little work to be sampled. Record for longer, or sample more often with -F.");
}

static int failure_status(const struct recorder *recorder)
{
    int code = recorder->session ? session_summary(recorder->session)->exec_error : 0;
    return !code ? STATUS_OWN_FAILURE : code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

struct recorder_outcome recorder_run(const struct recorder_settings *settings, string_list command, const char *path,
                                     bool temporary)
{
    struct recorder recorder = {0};
    struct error *error = record_to_file(&recorder, settings, command, path, temporary);
    print_warnings(&recorder.warnings);
    struct recorder_outcome outcome = {.has_file = !error};
    if (error) {
        outcome.status = print_error(error, failure_status(&recorder));
    } else {
        const struct session_summary *summary = session_summary(recorder.session);
        print_summary(&recorder.plan, summary, temporary ? NULL : path);
        outcome.status = summary->command_status;
    }
    recorder_deinit(&recorder);
    return outcome;
}
