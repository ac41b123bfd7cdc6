/* Takes the place of collect/lookahead/ on other architectures. No plan is ever made, so no tracer is either. */
#include "collect/lookahead/tracer/tracer.h"

#ifndef __x86_64__

struct error *tracer_check(void)
{
    return error_detail(error_new("the software source needs an x86-64 machine"), "Use --source hardware or timer.");
}

struct error *tracer_check_process(pid_t pid)
{
    (void)pid;
    return tracer_check();
}

struct error *tracer_plan(const struct tracer_options *options, bool call_chains, struct event_plan *plan)
{
    (void)options, (void)call_chains;
    *plan = (struct event_plan){0};
    return tracer_check();
}

struct error *tracer_create(const struct tracer_setup *setup, struct tracer **tracer)
{
    (void)setup, (void)tracer;
    return tracer_check();
}

const struct live_event *tracer_events(const struct tracer *tracer, size_t *count)
{
    (void)tracer;
    *count = 0;
    return NULL;
}

bool tracer_run(struct tracer *tracer, int other, int milliseconds)
{
    (void)tracer, (void)other, (void)milliseconds;
    return false;
}

struct error *tracer_flush(struct tracer *tracer, bool is_last)
{
    (void)tracer, (void)is_last;
    return tracer_check();
}

void tracer_destroy(struct tracer *tracer)
{
    (void)tracer;
}

#endif
