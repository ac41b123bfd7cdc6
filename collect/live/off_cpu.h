/*
 * Records the time that threads spend blocked, as samples of one more event. It has rings of its own, and a thread that
 * empties them, so that a storm of context switches neither crowds out other samples nor keeps waking the tracer.
 */
#pragma once

#include "collect/event_plan.h"
#include "collect/live/sink.h"
#include "collect/live/target.h"

#include <sys/types.h>

struct off_cpu;

/* The one that it adds to a plan. */
struct planned_event off_cpu_plan_event(const struct event_plan *plan);
/* Opens the events. Stacks are taken as in the plan. `command` is about to exec. Destroy after a failure too. */
MUST_USE struct error *off_cpu_create(const struct event_plan *plan, const struct target *target, pid_t command,
                                      struct warnings *warnings, struct off_cpu **off_cpu);
/* These events followed by its own, valid until off_cpu_destroy(). */
const struct live_event *off_cpu_add_event(struct off_cpu *off_cpu, const struct live_event *events, size_t *count);
/* The tracer held the thread from this time on, which is no wait of its own. */
void off_cpu_note_pause(void *off_cpu, pid_t tid, uint64_t time);
/* Once a round, after the other records. */
MUST_USE struct error *off_cpu_flush(struct off_cpu *off_cpu, bool is_last, const struct record_sink *sink);
/* As samplers_count_lost(). */
uint64_t off_cpu_count_lost(const struct off_cpu *off_cpu);
void off_cpu_destroy(struct off_cpu *off_cpu);
