#include "collect/perf_script/events.h"

#include "collect/perf_script/scan.h"

#include <linux/perf_event.h>

static bool is_clock(const char *name)
{
    return strstr(name, "cpu-clock") || strstr(name, "task-clock");
}

static bool counts_cycles(const char *name)
{
    const char *slash = strchr(name, '/');
    const char *base = slash && slash[1] && !strchr("=,", slash[1 + strcspn(slash + 1, "=,/")]) ? slash + 1 : name;
    return take_text(&base, "cycles") || take_text(&base, "cpu-cycles") || take_text(&base, "ref-cycles") ||
           take_text(&base, "cpu_cycles") || strcasestr(name, "cpu_clk_unhalted");
}

/* The p modifiers, as in cycles:upp or cpu_core/cycles:pp/. */
static uint8_t precision_of(const char *name)
{
    const char *modifiers = strrchr(name, ':');
    modifiers = modifiers ? modifiers : strrchr(name, '/');
    if (!modifiers || modifiers[1 + strspn(modifiers + 1, "ukhpPGHSDIWe/")])
        return 0;
    uint8_t precision = 0;
    for (; *modifiers && precision < 3; modifiers++)
        precision = (uint8_t)(precision + (*modifiers == 'p'));
    return precision;
}

const struct event *script_events_note(struct script_events *events, const char *name, const struct sample *sample)
{
    size_t index = interner_add(&events->names, name, strlen(name));
    if (index == events->info->events.count) {
        struct event *event = ARENA_NEW(&events->names.arena, struct event);
        *event = (struct event){
            .index = index,
            .name = *name ? events->names.entries.items[index].bytes : "unknown",
            .type = PERF_TYPE_MAX,
            .precision = precision_of(name),
            .measures_time = is_clock(name) || counts_cycles(name),
            .is_off_cpu = strncmp(name, OFF_CPU_EVENT_NAME, strlen(OFF_CPU_EVENT_NAME)) == 0,
        };
        VECTOR_PUSH(&events->info->events, event);
    }
    struct event *event = events->info->events.items[index];
    event->has_call_chains |= sample->chain_count > 0;
    if (sample->branch_count && event->source == SOURCE_TIMER)
        event->source = is_clock(name) ? SOURCE_SOFTWARE : SOURCE_HARDWARE;
    return event;
}
