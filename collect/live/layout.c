#include "collect/live/layout.h"

#include "collect/user_state.h"

#include <time.h>

struct planned_event layout_dummy_event(void)
{
    return (struct planned_event){
        .name = "dummy:u",
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .size = sizeof(struct perf_event_attr),
                 .config = PERF_COUNT_SW_DUMMY,
                 .sample_period = 1,
                 .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                 .exclude_kernel = 1,
                 .exclude_hv = 1},
    };
}

static void add_event(struct layout *layout, struct planned_event event, const cpu_set_t *cpus, enum target_kind kind,
                      struct kernel_abilities abilities)
{
    if (CPU_COUNT(cpus) == 0)
        return;
    event.cpus = *cpus;
    struct perf_event_attr *attr = &event.attr;
    attr->size = sizeof *attr;
    attr->disabled = 1;
    attr->sample_id_all = 1;
    attr->enable_on_exec = kind == TARGET_COMMAND;
    attr->inherit = kind == TARGET_COMMAND || kind == TARGET_PROCESSES;
    if (!attr->inherit)
        attr->sample_type |= PERF_SAMPLE_CPU;
    /* A stack that was copied in part is mended only once the recorder has seen it: see stack_sink.c. */
    if (attr->inherit && attr->sample_stack_user && attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->wakeup_events) {
        attr->watermark = 1;
        attr->wakeup_watermark = 2 * DEFAULT_STACK_KIB * 1024;
    }
    if (abilities.monotonic_clock) {
        attr->use_clockid = 1;
        attr->clockid = CLOCK_MONOTONIC;
    }
    if (abilities.lost_counts && !attr->read_format)
        attr->read_format = READ_FORMAT_LOST;
    VECTOR_PUSH(&layout->events, event);
}

static bool wants_data_mappings(const struct layout *layout)
{
    VECTOR_EACH(event, &layout->events)
        if (event->attr.sample_type & PERF_SAMPLE_ADDR)
            return true;
    return false;
}

static size_t find_leader(const struct layout *layout, size_t first_on_cpu, size_t group)
{
    for (size_t i = first_on_cpu; group && i < layout->placements.count; i++)
        if (layout->events.items[layout->placements.items[i].event].group == group)
            return i;
    return layout->placements.count;
}

static void place_events_on(struct layout *layout, size_t cpu, struct kernel_abilities abilities)
{
    size_t start = layout->placements.count;
    for (size_t i = 0; i < layout->events.count; i++) {
        if (!CPU_ISSET(cpu, &layout->events.items[i].cpus))
            continue;
        struct perf_event_attr attr = layout->events.items[i].attr;
        bool first = layout->placements.count == start;
        attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = first;
        attr.mmap_data = first && wants_data_mappings(layout);
        attr.build_id = first && abilities.mmap_build_ids;
        size_t leader = find_leader(layout, start, layout->events.items[i].group);
        VECTOR_PUSH(&layout->placements, (struct placement){.event = i, .cpu = cpu, .leader = leader, .attr = attr});
    }
}

struct error *layout_init(struct layout *layout, const struct event_plan *plan, const struct target *target,
                          struct kernel_abilities abilities)
{
    *layout = (struct layout){0};
    cpu_set_t covered, cpus;
    CPU_ZERO(&covered);
    VECTOR_EACH(event, &plan->events) {
        CPU_AND(&cpus, &target->sampled, event->some_cpus ? &event->cpus : &target->sampled);
        CPU_OR(&covered, &covered, &cpus);
        add_event(layout, *event, &cpus, target->kind, abilities);
    }
    if (!layout->events.count)
        return error_detail(error_new("none of the events can be counted on the chosen CPUs"),
                            "Choose other CPUs with -C, or other events with -e.");
    CPU_XOR(&cpus, &target->online, &covered);
    add_event(layout, layout_dummy_event(), &cpus, target->kind, abilities);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        place_events_on(layout, cpu, abilities);
    return NULL;
}

void layout_deinit(struct layout *layout)
{
    VECTOR_DEINIT(&layout->events);
    VECTOR_DEINIT(&layout->placements);
}
