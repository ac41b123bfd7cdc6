/* Turns the records of one recording, in time order, into counts. */
#pragma once

#include "collect/space/processes.h"
#include "counts/counts.h"

/* The function that a sample is in, and its return address. The latter is all zeros if it is of no use. */
struct sampled_call {
    const struct module *program;
    struct stack_frame callee, caller;
};

struct counter;

struct counter *counter_create(const struct counts_request *request);
void counter_add(struct counter *counter, const struct record *record);
/* In place of counter_add(), for a caller that follows the processes. Only modules with counts reach the result. */
void counter_add_sample(struct counter *counter, const struct view *view, const struct sample *sample);
/* For a timer sample that has been added, and has no call chain. */
void counter_add_call(struct counter *counter, const struct event *event, const struct sampled_call *call);
/* Adds the result to `counts`, once. Build IDs and event names are settled only here, as files store them last. */
void counter_finish(struct counter *counter, const struct recording_info *info, struct counts *counts);
void counter_destroy(struct counter *counter);
