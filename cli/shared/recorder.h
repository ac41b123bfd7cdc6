/* What `record`, `profile` and `agent` share: their options, and one recording from start to summary. */
#pragma once

#include "binary/held_files.h"
#include "cli/frame/command.h"
#include "collect/event_plan.h"
#include "collect/live/session.h"

struct recorder_settings {
    struct event_request events;
    struct target_request target;
    double duration;  /* seconds, or 0 for no limit */
    double overhead;  /* percent */
    double max_pause; /* milliseconds */
    bool force_stops, verbose, off_cpu;
    bool for_contexts;       /* so a source without branch stacks will not do */
    bool wants_callers;      /* of timer samples, which cannot tell the targets of indirect calls otherwise */
    struct held_files *held; /* if set, receives the binaries that ran */
};

extern const struct command_option recorder_options[];

struct recorder_outcome {
    int status;    /* what to exit with; 0 after Ctrl-C, SIGTERM or --duration */
    bool has_file; /* a complete recording was written, so `status` is the command's own */
};

/* Finds wrong usage, before anything runs. */
MUST_USE struct error *recorder_check(const struct recorder_settings *settings, string_list command);
/* The best source that the settings and the target allow. Deinit the plan after a failure too. */
MUST_USE struct error *recorder_plan(const struct recorder_settings *settings, const struct target *target,
                                     struct event_plan *plan, struct warnings *warnings);
/* Gives a timer's samples the top of their call stack, if the settings want that and the kernel agrees. */
bool recorder_plan_callers(const struct recorder_settings *settings, const struct target *target,
                           struct event_plan *plan);
/* An option that sets what the kernel samples, which the software source decides for itself. Or NULL. */
const char *recorder_sampling_option(const struct event_request *request);
struct tracer_options recorder_tracing(const struct recorder_settings *settings);
/* What to exit with after a failure. The session may be NULL. */
int recorder_failure_status(const struct session *session);
/* Records into `path`, and prints its own errors, warnings and summary. If `temporary`, they do not name the file. */
struct recorder_outcome recorder_run(const struct recorder_settings *settings, string_list command, const char *path,
                                     bool temporary);
