/*
 * Stands in front of a sink, and turns the registers and stack of each sample into an ordinary call chain. A sample
 * waits for up to one more round, since the mapping of its code may lie in a ring that was read earlier.
 */
#pragma once

#include "collect/live/sink.h"
#include "collect/user_state.h"

struct stack_tally {
    uint64_t unwound, broken;
};

struct stack_sink;

/* The tally is borrowed. */
struct stack_sink *stack_sink_create(struct record_sink next, struct stack_tally *tally);
struct record_sink stack_sink_inlet(struct stack_sink *sink);
/* The next sample is to be unwound from this copy, which the sink takes over. It may be larger than a record. */
void stack_sink_attach(struct stack_sink *sink, struct stack_copy *copy);
void stack_sink_destroy(struct stack_sink *sink);
