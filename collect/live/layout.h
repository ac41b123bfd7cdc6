/* Which attr to open on which CPU: a pure function of the plan, the target and what the kernel knows. */
#pragma once

#include "collect/event_plan.h"
#include "collect/live/target.h"
#include "collect/perf_data/layout.h"

struct kernel_abilities {
    bool monotonic_clock; /* Linux 4.1 */
    bool mmap_build_ids;  /* 5.12 */
    bool lost_counts;     /* 6.0 */
};

struct placement {
    size_t event; /* in layout.events */
    size_t cpu;
    size_t leader; /* in layout.placements; its own place unless it joins a group */
    struct perf_event_attr attr;
};

struct layout {
    VECTOR(struct planned_event) events; /* the plan's, less those with no CPU to run on, and perhaps a dummy */
    VECTOR(struct placement) placements; /* in order of CPU */
};

/*
 * On each CPU the first event also reports mappings and tasks, so each is reported once and the usual file has no
 * event without samples. A dummy does that on CPUs that take no samples. Call layout_deinit() after a failure too.
 */
MUST_USE struct error *layout_init(struct layout *layout, const struct event_plan *plan, const struct target *target,
                                   struct kernel_abilities abilities);
void layout_deinit(struct layout *layout);
/* An event that counts nothing, and that any user may open. */
struct planned_event layout_dummy_event(void);
