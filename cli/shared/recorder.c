#include "cli/shared/recorder.h"

#include "base/text.h"
#include "cli/frame/print.h"
#include "cli/shared/tracer_summary.h"
#include "cli/shared/training.h"
#include "collect/session/file_recorder.h"

#include <errno.h>

#define FIELD(name) offsetof(struct recorder_settings, name)

static const char *const source_names[] = {"auto", "hardware", "software", "timer", NULL};

const struct command_option recorder_options[] = {
    OPTION("source", "SOURCE", OPTION_CHOICE, events.source, "Where samples come from; auto takes the best that works.",
           .choices = source_names),
    OPTION("overhead", "PERCENT", OPTION_NUMBER, overhead,
           "With software branch stacks, slow the target by at most this much (default 2; agent: 1; profile with a "
           "command: " TRAINING_OVERHEAD_TEXT ").",
           .least = 0.01, .most = 90),
    OPTION("max-pause", "MS", OPTION_MILLISECONDS, max_pause,
           "End a software trace after this many milliseconds, or a time such as 500us (default 1).", .least = 0.01,
           .most = 1000),
    FLAG("force-stops", force_stops,
         "Where perf events are refused, trace by interrupting threads. This can cut a system call short."),
    FLAG("verbose", verbose, "Say why software traces ended."),
    OPTION("duration", "SECONDS", OPTION_DURATION, duration, "Stop after this long, and end the command.",
           .least = 0.001),
    OPTION("pid", "PID,...", OPTION_LIST, target.pids, "Record running processes, with their threads and children.",
           .letter = 'p'),
    FLAG("all-cpus", target.all_cpus, "Record every process.", .letter = 'a'),
    OPTION("cpu", "LIST", OPTION_TEXT, target.cpus, "Record what runs on these CPUs, as in 0-3,8.", .letter = 'C'),
    OPTION("cgroup", "PATH", OPTION_TEXT, target.cgroup, "Record a cgroup and those below it."),
    FLAG("call-chains", events.call_chains, "Record call stacks. They need no frame pointers.", .letter = 'g'),
    OPTION("stack-size", "KIB", OPTION_COUNT, events.stack_kib,
           "With -g, unwind at most this much of the stack (default 60). Less makes samples cheaper.", .least = 1,
           .most = 60),
    FLAG("off-cpu", off_cpu, "Also record where threads are blocked, and for how long; implies -g."),
    OPTION("event", "EVENT,...", OPTION_LIST, events.events,
           "Sample these events: a name, rNNNN or pmu/term=value/, with modifiers such as :upp.", .letter = 'e'),
    OPTION("freq", "HZ", OPTION_COUNT, events.frequency, "Take this many samples a second.", .letter = 'F', .least = 1),
    OPTION("count", "PERIOD", OPTION_COUNT, events.period, "Take a sample every PERIOD events.", .letter = 'c',
           .least = 1),
    FLAG("branch-any", events.any_branches, "Record branch stacks of all taken branches.", .letter = 'b'),
    OPTION("branch-filter", "KIND,...", OPTION_TEXT, events.branch_filter,
           "Record branch stacks of these kinds, as in any_call,u.", .letter = 'j'),
    FLAG("data", events.data_addresses, "Record data addresses.", .letter = 'd'),
    {0},
};

static struct error *record_to_file(struct file_recorder *recorder, const struct recorder_settings *settings,
                                    string_list command, const char *path, bool temporary)
{
    TRY(file_recorder_start(recorder, settings, command, path, !temporary));
    print_warnings(&recorder->warnings);
    if (!command.count && settings->duration <= 0)
        print_note("recording; press Ctrl-C to stop");
    return file_recorder_run(recorder);
}

static void print_summary(const struct event_plan *plan, const struct session_summary *summary, const char *path,
                          const struct recorder_settings *settings)
{
    const struct record_tally *tally = &summary->tally;
    print_note("recorded %s sample%s in %.1f s%s%s", COUNTED(tally->samples), summary->seconds, path ? " to " : "",
               path ? path : "");
    print_detail("source: %s (%s)", sample_source_name(plan->source), plan->description);
    if (plan->passed_over[0])
        print_detail("why: %s", plan->passed_over);
    bool is_software = plan->source == SOURCE_SOFTWARE;
    if (is_software)
        print_tracer_summary(&summary->tracing, settings->verbose);
    if (summary->stacks.unwound && settings->events.call_chains)
        print_detail("broken call stacks: %s (%s)", text_of_count(summary->stacks.broken).text,
                     text_of_share(share_of(summary->stacks.broken, summary->stacks.unwound)).text);
    uint64_t lost = tally->lost_in_rings + tally->lost_in_hardware;
    print_detail("lost: %s (%s); throttled: %s time%s", text_of_count(lost).text,
                 text_of_share(share_of(lost, lost + tally->samples)).text, COUNTED(tally->throttles));
    if (lost || tally->throttles)
        print_detail("To lose fewer, sample less often with %s.", is_software ? "--overhead" : "-F or -c");
    if (tally->samples || summary->tracing.sampled_time[UNTRACED_REFUSED])
        return;
    print_detail("The target did too little work to be sampled. Record for longer, or sample more often with %s.",
                 is_software ? "--overhead" : "-F");
    print_detail("Or it is setuid: the kernel stops sampling a process that starts such a program.");
    /* Only events of hotfeed's own choice have had a trial. */
    if (settings->events.events.count && plan->events.items[0].attr.type != PERF_TYPE_SOFTWARE)
        print_detail("Or this machine takes the event and never fires it. Without -e, one that fires is chosen.");
}

int recorder_failure_status(const struct session *session)
{
    int code = session ? session_summary(session)->exec_error : 0;
    return !code ? STATUS_OWN_FAILURE : code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
}

struct recorder_outcome recorder_run(const struct recorder_settings *settings, string_list command, const char *path,
                                     bool temporary)
{
    CLEANUP(file_recorder_deinit) struct file_recorder recorder = {0};
    struct recorder_settings implied = *settings;
    implied.events.call_chains |= settings->off_cpu;
    struct error *error = record_to_file(&recorder, &implied, command, path, temporary);
    print_warnings(&recorder.warnings);
    struct recorder_outcome outcome = {.has_file = !error};
    if (error) {
        outcome.status = print_failure(error, recorder_failure_status(recorder.session));
    } else {
        const struct session_summary *summary = session_summary(recorder.session);
        print_summary(&recorder.plan, summary, temporary ? NULL : path, &implied);
        outcome.status = summary->command_status;
        outcome.command_exited = summary->end == END_COMMAND_EXITED;
    }
    return outcome;
}
