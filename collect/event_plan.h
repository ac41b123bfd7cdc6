/* Which events to open for what the user asked. */
#pragma once

#include "base/error.h"
#include "collect/sample.h"

#include <linux/perf_event.h>
#include <sched.h>

enum source_choice {
    CHOOSE_AUTO,
    CHOOSE_HARDWARE,
    CHOOSE_SOFTWARE,
    CHOOSE_TIMER,
};

/* Zero is the default. */
struct event_request {
    enum source_choice source;
    string_list events;         /* -e, each perhaps a comma-separated list */
    bool any_branches;          /* -b */
    const char *branch_filter;  /* -j */
    uint64_t frequency, period; /* -F, -c */
    bool data_addresses;        /* -d */
    bool call_chains;           /* -g */
    bool copies_stacks;         /* so that call chains need no frame pointers */
    uint64_t stack_kib;         /* --stack-size */
};

/*
 * The attr says what to count and what a sample holds, always with IDENTIFIER, IP, TID and TIME. The recorder adds the
 * rest: disabled, inherit, enable_on_exec, mmap, comm, task, sample_id_all, the clock and the wake-up mark.
 */
struct planned_event {
    char name[128];
    struct perf_event_attr attr;
    bool some_cpus; /* one PMU of a hybrid CPU: open it on `cpus` only */
    cpu_set_t cpus;
    size_t group; /* 0 for none. On each CPU, the first event with this number leads the others. */
};

struct event_plan {
    enum sample_source source;
    VECTOR(struct planned_event) events;
    char description[160]; /* as in "Intel LBR, with precise cycles" */
    char passed_over[256]; /* why no better plan was taken, or "" */
};

/* Finds wrong usage without asking the kernel: bad syntax, and options that exclude each other. */
MUST_USE struct error *event_request_check(const struct event_request *request);
/* The best plan that this machine's kernel accepts, and whose events fire unless they are the user's own. A source
 * asked for by name never falls back. The software source is planned by tracer_plan(). */
MUST_USE struct error *event_plan_find(const struct event_request *request, struct event_plan *plan,
                                       struct warnings *warnings);
void event_plan_deinit(struct event_plan *plan);

enum event_scope {
    SCOPE_OWN_PROCESS,
    SCOPE_OTHER_PROCESS,
    SCOPE_WHOLE_CPU, /* and cgroups */
};

/* Cause and remedy for an errno from perf_event_open, and for one from mapping a ring. */
RETURNS_ERROR struct error *event_explain_refusal(const struct planned_event *event, enum event_scope scope, int code);
RETURNS_ERROR struct error *event_explain_ring_refusal(size_t bytes, int code);
