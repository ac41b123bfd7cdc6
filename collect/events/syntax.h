/* The syntax of perf's -e and -j. Nothing here depends on the machine. */
#pragma once

#include "base/arena.h"
#include "collect/event_plan.h"

struct event_modifiers {
    bool user, kernel, hypervisor; /* u, k, h; none of them means user space */
    bool guest, host;              /* G, H */
    bool pinned, not_idle;         /* D, I */
    bool most_precise;             /* P */
    unsigned precision;            /* one for each p */
};

struct event_term {
    const char *name;
    const char *value; /* NULL if it has none */
};

struct event_terms {
    struct event_term *items;
    size_t count;
};

/* NAME[:MODIFIERS] or PMU/TERMS/[MODIFIERS]. */
struct event_spec {
    const char *text; /* as typed */
    const char *name; /* NULL in the second form */
    const char *pmu;  /* NULL in the first */
    struct event_terms terms;
    struct event_modifiers modifiers;
    size_t group; /* the same for all in one pair of braces, and else 0 */
};

struct parsed_request {
    VECTOR(struct event_spec) specs;
    uint64_t branch_filter; /* 0 unless branch stacks are demanded */
    struct arena arena;
};

/* Call parsed_request_deinit() after a failure too. */
MUST_USE struct error *event_request_parse(const struct event_request *request, struct parsed_request *parsed);
void parsed_request_deinit(struct parsed_request *parsed);

/* Splits "a=1,b", which is also how sysfs defines an event. */
MUST_USE struct error *event_terms_parse(const char *text, struct arena *arena, struct event_terms *terms);
/* Decimal, or hexadecimal after 0x. */
bool event_number_parse(const char *text, uint64_t *value);
/* rNNN, in hexadecimal. */
bool event_raw_parse(const char *text, uint64_t *config);
