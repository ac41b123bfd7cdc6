/* Records the built-in workload with one source, as `profile` would, and has the recording judged. */
#pragma once

#include "collect/event_plan.h"
#include "collect/live/tally.h"
#include "verify/judge.h"
#include "verify/scratch.h"

enum check_outcome {
    CHECK_ABSENT, /* this machine, or this user, lacks the source */
    CHECK_FAILED, /* it is offered, but gave nothing to compare */
    CHECK_WRONG,
    CHECK_RIGHT,
    CHECK_INTERRUPTED,
};

struct source_check {
    enum check_outcome outcome;
    struct error *reason;   /* why it is absent, or has failed */
    struct event_plan plan; /* what was opened */
    struct record_tally tally;
    struct judgement judgement; /* if it is right or wrong */
    struct warnings warnings;
};

/* Takes about a second, or five if samples come slowly. */
void source_check_run(struct source_check *check, const struct scratch *scratch, enum sample_source source);
/* The part of that after recording. */
void source_check_judge(struct source_check *check, const char *recording, const char *workload,
                        enum sample_source source);
void source_check_deinit(struct source_check *check);
