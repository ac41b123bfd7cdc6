#include "collect/events/spare_counters.h"

#include "collect/events/encode.h"
#include "collect/events/open.h"

static bool holds_core_counter(const struct machine *machine, const struct perf_event_attr *attr)
{
    const struct pmu *pmu = machine_find_pmu_of_type(machine, attr->type);
    bool is_for_any_core =
        attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE || attr->type == PERF_TYPE_RAW;
    return (is_for_any_core || (pmu && pmu->is_core)) && !event_find_ibs(machine, attr);
}

static struct event_plan encode_generic(const struct machine *machine, const char *name)
{
    struct event_plan parts = {0};
    error_destroy(event_spec_encode(machine, &(struct event_spec){.text = name, .name = name}, &parts));
    return parts;
}

static void add_taken(struct spare_counters *spare, const struct event_plan *plan)
{
    VECTOR_EACH(event, &plan->events) {
        if (!holds_core_counter(&spare->machine, &event->attr))
            continue;
        VECTOR_PUSH(&spare->taken.events, *event);
        VECTOR_LAST(&spare->taken.events)->group = 1;
    }
}

void spare_counters_init(struct spare_counters *spare, const struct event_plan *sampling)
{
    *spare = (struct spare_counters){0};
    machine_read("", &spare->machine);
    add_taken(spare, sampling);
    spare->must_fit = spare->taken.events.count > 0;
    if (spare->machine.has_watchdog) {
        CLEANUP(event_plan_deinit) struct event_plan watchdog = encode_generic(&spare->machine, "cycles");
        add_taken(spare, &watchdog);
    }
}

/* The kernel does not tell how many counters there are, but it refuses a group that an empty PMU could not hold. */
struct event_plan spare_counters_take(struct spare_counters *spare, const char *name)
{
    struct event_plan parts = encode_generic(&spare->machine, name);
    size_t before = spare->taken.events.count;
    add_taken(spare, &parts);
    for (size_t i = before; spare->must_fit && i < spare->taken.events.count; i++) {
        AUTO_VECTOR event_group group = group_up_to(&spare->taken, &spare->taken.events.items[i]);
        if (event_group_try(&group) != 0) {
            spare->taken.events.count = before;
            event_plan_deinit(&parts);
        }
    }
    return parts;
}

void spare_counters_deinit(struct spare_counters *spare)
{
    event_plan_deinit(&spare->taken);
    machine_deinit(&spare->machine);
}
