#include "collect/events/groups.h"

#include "collect/events/encode.h"

#include <stdio.h>
#include <string.h>

#define AUXILIARY_NAME "mem-loads-aux"

enum {
    INTEL_CODE_MASK = 0xffff, /* event and unit mask */
    INTEL_LOAD_LATENCY = 0x01cd,
    INTEL_LOAD_AUXILIARY = 0x8203,
};

static bool has_code(const struct planned_event *event, const struct pmu *pmu, uint64_t code)
{
    return event->attr.type == pmu->type && (event->attr.config & INTEL_CODE_MASK) == code;
}

/* Sapphire Rapids and Alder Lake's big cores tell where a load came from only behind that event, in its group. */
static bool lacks_auxiliary(const struct event_plan *before, const struct planned_event *event, const struct pmu *pmu)
{
    if (!pmu || !pmu_files_find(&pmu->events, AUXILIARY_NAME) || !has_code(event, pmu, INTEL_LOAD_LATENCY) ||
        !(event->attr.sample_type & PERF_SAMPLE_DATA_SRC))
        return false;
    VECTOR_EACH(other, &before->events)
        if (event->group && other->group == event->group && has_code(other, pmu, INTEL_LOAD_AUXILIARY))
            return false;
    return true;
}

/* It only has to count, so it takes no samples. */
static struct error *add_auxiliary(const struct machine *machine, const struct pmu *pmu,
                                   const struct planned_event *loads, struct event_plan *plan)
{
    char text[sizeof loads->name];
    snprintf(text, sizeof text, "%s/" AUXILIARY_NAME "/", pmu->name);
    struct event_spec spec = {
        .text = text,
        .pmu = pmu->name,
        .terms = {&(struct event_term){.name = AUXILIARY_NAME}, 1},
        .modifiers = {.user = !loads->attr.exclude_user, .kernel = !loads->attr.exclude_kernel},
        .group = loads->group,
    };
    TRY(event_spec_encode(machine, &spec, plan));
    VECTOR_LAST(&plan->events)->attr.sample_type =
        PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
    return NULL;
}

struct error *groups_complete(const struct machine *machine, struct event_plan *plan)
{
    CLEANUP(event_plan_deinit) struct event_plan given = {.events = plan->events};
    memset(&plan->events, 0, sizeof plan->events);
    size_t last_group = 0;
    VECTOR_EACH(event, &given.events)
        last_group = MAX_OF(last_group, event->group);
    VECTOR_EACH(event, &given.events) {
        const struct pmu *pmu = machine_find_pmu_of_type(machine, event->attr.type);
        if (lacks_auxiliary(plan, event, pmu)) {
            event->group = event->group ? event->group : ++last_group;
            TRY(add_auxiliary(machine, pmu, event, plan));
        }
        VECTOR_PUSH(&plan->events, *event);
    }
    VECTOR_EACH(event, &plan->events)
        VECTOR_EACH(other, &plan->events)
            if (event->group && other->group == event->group && other->attr.pinned)
                event->attr.pinned = 1;
    return NULL;
}

event_group group_up_to(const struct event_plan *plan, const struct planned_event *event)
{
    event_group group = {0};
    /* The kinds of core in a hybrid CPU have no CPU in common. */
    const cpu_set_t *cpus = event->some_cpus ? &event->cpus : NULL;
    for (const struct planned_event *other = plan->events.items; event->group && other != event; other++) {
        if (other->group != event->group || (other->some_cpus && cpus && !CPU_EQUAL(cpus, &other->cpus)))
            continue;
        cpus = other->some_cpus ? &other->cpus : cpus;
        VECTOR_PUSH(&group, other);
    }
    VECTOR_PUSH(&group, event);
    return group;
}
