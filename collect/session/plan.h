/* What a user asks of a recording, and the choice of its source. */
#pragma once

#include "binary/held_files.h"
#include "collect/session/session.h"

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

/* Finds wrong usage, before anything runs. */
MUST_USE struct error *recorder_check(const struct recorder_settings *settings, string_list command);
/* The best source that the settings and the target allow. Deinit the plan after a failure too. */
MUST_USE struct error *recorder_plan(const struct recorder_settings *settings, const struct target *target,
                                     struct event_plan *plan, struct warnings *warnings);
/* Gives a timer's samples the top of their call stack, if the settings want that and the kernel agrees. */
bool recorder_plan_callers(const struct recorder_settings *settings, const struct target *target,
                           struct event_plan *plan);
/* The same for any target, but the sink gets the copies of the stack as they are, and no call chains. */
void recorder_plan_stack_tops(const struct recorder_settings *settings, struct event_plan *plan);
struct tracer_options recorder_tracing(const struct recorder_settings *settings);
