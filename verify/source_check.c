#include "verify/source_check.h"

#include "collect/session/file_recorder.h"

/* Of CPU time, so that a busy machine gives as many samples as an idle one. */
static const char usual_milliseconds[] = "800", longer_milliseconds[] = "4000";
static const double most_seconds = 60;
/* Nobody waits for the workload, and on a busy machine a usual budget pays for few software traces. */
static const double overhead_percent = 50;

enum {
    AMPLE_SAMPLES = 4 * JUDGE_LEAST_SAMPLES
};

static struct error *find_absence(const struct recorder_settings *settings)
{
    CLEANUP(event_plan_deinit) struct event_plan plan = {0};
    return recorder_plan(settings, &(struct target){.kind = TARGET_COMMAND}, &plan, NULL);
}

static struct error *record(struct source_check *check, const struct scratch *scratch,
                            const struct recorder_settings *settings, const char *milliseconds)
{
    const char *command[] = {scratch->workload.path, milliseconds, NULL};
    CLEANUP(file_recorder_deinit) struct file_recorder recorder = {0};
    struct error *error =
        file_recorder_start(&recorder, settings, (string_list){command, 2, 2}, scratch->recording.path, false);
    if (!error)
        error = file_recorder_run(&recorder);
    check->plan = recorder.plan;
    memset(&check->plan.events, 0, sizeof check->plan.events);
    VECTOR_APPEND(&check->plan.events, &recorder.plan.events);
    warnings_absorb(&check->warnings, &recorder.warnings);
    TRY(error);
    const struct session_summary *summary = session_summary(recorder.session);
    check->tally = summary->tally;
    if (summary->end == END_SIGNAL) {
        check->outcome = CHECK_INTERRUPTED;
        return error_new("a signal ended the recording");
    }
    return summary->command_status ? error_new("the workload failed with status %d", summary->command_status) : NULL;
}

static void check_once(struct source_check *check, const struct scratch *scratch, enum sample_source source,
                       const char *milliseconds)
{
    static const enum source_choice choices[] = {
        [SOURCE_HARDWARE] = CHOOSE_HARDWARE, [SOURCE_SOFTWARE] = CHOOSE_SOFTWARE, [SOURCE_TIMER] = CHOOSE_TIMER};
    const struct recorder_settings settings = {
        .events.source = choices[source],
        .duration = most_seconds,
        .overhead = overhead_percent,
        .force_stops = source == SOURCE_SOFTWARE, /* only where perf events are refused; the workload does not mind */
        .wants_callers = true,
    };
    *check = (struct source_check){.outcome = CHECK_ABSENT, .reason = find_absence(&settings)};
    if (check->reason)
        return;
    check->outcome = CHECK_FAILED;
    check->reason = record(check, scratch, &settings, milliseconds);
    if (!check->reason)
        source_check_judge(check, scratch->recording.path, scratch->workload.path, source);
}

void source_check_run(struct source_check *check, const struct scratch *scratch, enum sample_source source)
{
    check_once(check, scratch, source, usual_milliseconds);
    /* A few samples may be wrong by chance. */
    bool was_judged = check->judgement.limits;
    if (!was_judged || check->outcome == CHECK_RIGHT || check->judgement.samples >= AMPLE_SAMPLES)
        return;
    source_check_deinit(check);
    check_once(check, scratch, source, longer_milliseconds);
}

void source_check_judge(struct source_check *check, const char *recording, const char *workload,
                        enum sample_source source)
{
    check->reason = judge_recording(recording, workload, source, &check->judgement, &check->warnings);
    check->outcome = check->reason ? CHECK_FAILED : judgement_holds(&check->judgement) ? CHECK_RIGHT : CHECK_WRONG;
}

void source_check_deinit(struct source_check *check)
{
    error_destroy(check->reason);
    event_plan_deinit(&check->plan);
    warnings_deinit(&check->warnings);
}
