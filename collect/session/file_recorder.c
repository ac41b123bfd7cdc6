#include "collect/session/file_recorder.h"

#include "base/file.h"

#include <string.h>

void file_recorder_deinit(struct file_recorder *recorder)
{
    session_destroy(recorder->session);
    perf_writer_destroy(recorder->writer);
    VECTOR_DEINIT(&recorder->command_line);
    buffer_deinit(&recorder->own_arguments);
    event_plan_deinit(&recorder->plan);
    target_deinit(&recorder->target);
    warnings_deinit(&recorder->warnings);
}

static void read_command_line(struct file_recorder *recorder)
{
    error_destroy(file_read("/proc/self/cmdline", &recorder->own_arguments));
    const char *words = buffer_as_string(&recorder->own_arguments);
    for (size_t at = 0; at < recorder->own_arguments.count; at += strlen(words + at) + 1)
        VECTOR_PUSH(&recorder->command_line, words + at);
}

struct error *file_recorder_start(struct file_recorder *recorder, const struct recorder_settings *settings,
                                  string_list command, const char *path, bool keep_old)
{
    TRY(target_init(&recorder->target, &settings->target));
    read_command_line(recorder);
    struct perf_writer_options output = {
        .path = path, .keep_old = keep_old, .command_line = recorder->command_line, .held = settings->held};
    TRY(perf_writer_create(&output, &recorder->writer));
    TRY(recorder_plan(settings, &recorder->target, &recorder->plan, &recorder->warnings));
    bool has_callers = recorder_plan_callers(settings, &recorder->target, &recorder->plan);
    recorder->session = session_create(&(struct session_options){
        .plan = &recorder->plan,
        .target = &recorder->target,
        .command = command.count ? command.items : NULL,
        .duration = settings->duration,
        .off_cpu = settings->off_cpu,
        .tracing = recorder_tracing(settings),
        .call_chains = settings->events.call_chains || has_callers,
        .sink = perf_writer_sink(recorder->writer),
        .warnings = &recorder->warnings,
    });
    return session_start(recorder->session);
}

struct error *file_recorder_run(struct file_recorder *recorder)
{
    TRY(session_run(recorder->session));
    return perf_writer_finish(recorder->writer, session_summary(recorder->session)->usage);
}
