/* One live recording: starts or attaches to the target, and hands its raw records to a sink until the end. */
#pragma once

#include "collect/event_plan.h"
#include "collect/live/tally.h"
#include "collect/live/target.h"
#include "collect/lookahead/tracer/tracer.h"
#include "collect/usage.h"

struct session;

/* Everything is borrowed, and must outlive the session. */
struct session_options {
    const struct event_plan *plan;
    const struct target *target;
    const char *const *command;    /* ends with NULL, or is NULL. Beside another target it only bounds the time. */
    double duration;               /* seconds, or 0 for no limit */
    struct tracer_options tracing; /* for a plan of SOURCE_SOFTWARE */
    bool call_chains;
    bool off_cpu;
    bool is_continuous; /* it wakes less often, has small rings and no counter series, and listens for SIGUSR2 */
    struct record_sink sink;
    struct warnings *warnings;
};

enum session_end {
    END_NOT_REACHED,
    END_COMMAND_EXITED,
    END_TARGET_EXITED,
    END_DURATION,
    END_SIGNAL,
};

struct session_summary {
    enum session_end end;
    int signal;         /* for END_SIGNAL */
    int command_status; /* for END_COMMAND_EXITED, as a shell gives it */
    int exec_error;     /* the errno, if the command could not run */
    double seconds;
    struct record_tally tally;
    struct tracer_summary tracing;
    const struct usage_series *usage; /* after the end */
    struct stack_tally stacks;
};

struct session *session_create(const struct session_options *options);
/* Takes over SIGINT, SIGTERM and SIGHUP until session_destroy(). The sink begins only if the target has started. */
MUST_USE struct error *session_start(struct session *session);
/* Records until the end. The command may still be running then, so that the caller can first secure the result. */
MUST_USE struct error *session_run(struct session *session);
/* One round, of at most so many seconds. The summary tells whether the end is reached: then detach, or stop. */
MUST_USE struct error *session_step(struct session *session, double most_seconds);
/* Whether SIGUSR2 has come since the last call. */
bool session_take_user_signal(struct session *session);
/* Closes the events, and hands over all that they had. The command and the rounds go on. */
MUST_USE struct error *session_detach(struct session *session);
/* Opens events again: the sink begins anew, and so do the summary's tallies. After a failure it is still detached. */
MUST_USE struct error *session_attach(struct session *session, const struct event_plan *plan,
                                      const struct target *target, const struct tracer_options *tracing);
bool session_is_attached(const struct session *session);
const struct session_summary *session_summary(const struct session *session);
/* Ends the command if it still runs, and waits for it. */
void session_destroy(struct session *session);
