/* What a recording's series must remember of it, so that they can be put on one scale with those of others. */
#include "counts/counts.h"

#include "base/text.h"

#include <linux/perf_event.h>
#include <string.h>

enum {
    NANOSECONDS_PER_SECOND = 1000000000,
    LEAST_HARDWARE_DEPTH = 8,
    SAMPLES_TO_TELL_DEPTH = 16,
    PRECISION_WITHOUT_SKID = 2, /* precise_ip; 1 promises only a constant skid */
};

static bool is_clock(const struct event *event)
{
    if (event->type == PERF_TYPE_MAX)
        return event->name && (strstr(event->name, "cpu-clock") || strstr(event->name, "task-clock"));
    return event->type == PERF_TYPE_SOFTWARE &&
           (event->config == PERF_COUNT_SW_CPU_CLOCK || event->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool series_list_has(const series_list *list, const struct series *series)
{
    VECTOR_EACH(each, list)
        if (*each == series)
            return true;
    return false;
}

bool event_looks_hybrid(const struct event *event)
{
    const char *name = event->name ? event->name : "";
    return text_starts_with(name, "cpu_core/") || text_starts_with(name, "cpu_atom/") ||
           (event->type == PERF_TYPE_HARDWARE && event->config >> 32);
}

/* An Arm PMU's name does not tell whether the CPU has others. If it has none, it is the only part. */
static bool names_kind_of_core(const char *name)
{
    static const char *const starts[] = {"cpu_lowpower/", "armv7_", "armv8_", "armv9_", "apple_"};
    for (size_t i = 0; name && i < COUNT_OF(starts); i++)
        if (text_starts_with(name, starts[i]) && strchr(name, '/'))
            return true;
    return false;
}

bool event_is_hybrid(const struct event *event)
{
    if (event->pmu_kind != PMU_UNSTATED)
        return event->pmu_kind == PMU_HYBRID;
    return event_looks_hybrid(event) || names_kind_of_core(event->name);
}

static uint64_t pmu_type_of(const struct event *event)
{
    bool is_generic = event->type == PERF_TYPE_HARDWARE || event->type == PERF_TYPE_HW_CACHE;
    return !is_generic ? event->type : event->config >> 32 ? event->config >> 32 : PERF_TYPE_RAW;
}

bool events_share_pmu(const struct event *a, const struct event *b)
{
    if (!strchr(a->name, '/') || !strchr(b->name, '/'))
        return pmu_type_of(a) == pmu_type_of(b);
    return strncmp(a->name, b->name, strcspn(a->name, "/") + 1) == 0;
}

bool events_are_parts_of_one(const struct event *a, const struct event *b)
{
    const char *rest_of_a = strchr(a->name, '/'), *rest_of_b = strchr(b->name, '/');
    return rest_of_a && rest_of_b && event_is_hybrid(a) && event_is_hybrid(b) && strcmp(rest_of_a, rest_of_b) == 0;
}

bool series_is_clock_ticks(const struct series *series)
{
    return series->event.source == SOURCE_TIMER && !series->event.is_off_cpu && is_clock(&series->event);
}

/* Text has no precise_ip, but keeps the modifiers in the name. */
bool series_is_exact(const struct series *series)
{
    const struct event *event = &series->event;
    const char *name = event->name ? event->name : "";
    const char *modifiers = strrchr(name, text_ends_with(name, "/") || !strchr(name, '/') ? ':' : '/');
    return event->precision >= PRECISION_WITHOUT_SKID ||
           (event->type == PERF_TYPE_MAX && modifiers && (strstr(modifiers, "pp") || strchr(modifiers, 'P')));
}

/*
 * precise_ip is only a wish. AMD's IBS is exact whatever is asked for, and Arm's counters never are, so most samples'
 * marks decide. Returns whether they belie it.
 */
static bool settle_precision(struct series *series)
{
    bool is_exact = series->marked_exact > series->samples / 2;
    if (series->event.type == PERF_TYPE_MAX || is_exact == series_is_exact(series))
        return false;
    series->event.precision = is_exact ? PRECISION_WITHOUT_SKID : 0;
    return true;
}

static uint64_t cpu_time_of(const struct series *series)
{
    const struct event *event = &series->event;
    if (is_clock(event) && series->period_sum > series->samples)
        return series->period_sum;
    /* Page faults and their kin are too rare to keep up a frequency. */
    if (event->frequency && (is_clock(event) || event->type != PERF_TYPE_SOFTWARE))
        return multiply_saturating(series->samples, NANOSECONDS_PER_SECOND / event->frequency);
    return 0;
}

/* Where no header states it: a CPU's buffer has a power of two of entries, and is nearly always full. */
static uint64_t depth_of(const struct series *series)
{
    uint64_t deepest = series->depth, stated = series->event.branch_depth;
    /* Deeper stacks are not from that buffer: perf inject makes them from a trace. */
    if (series->event.source == SOURCE_HARDWARE && stated && deepest <= stated)
        return stated;
    bool could_be_buffer =
        series->event.source == SOURCE_HARDWARE && deepest >= LEAST_HARDWARE_DEPTH && (deepest & (deepest - 1)) == 0;
    bool is_full = series->samples >= SAMPLES_TO_TELL_DEPTH &&
                   share_of(series->branch_entries, series->samples) > 0.9 * (double)deepest;
    return could_be_buffer && is_full ? deepest : 0;
}

static uint64_t hash_event(const struct event *event)
{
    uint64_t hash = hash_pair(hash_pair(event->type, event->config), hash_pair(event->period, event->frequency));
    for (const char *letter = event->name; letter && *letter; letter++)
        hash = hash_pair(hash, (uint8_t)*letter);
    hash = hash_pair(hash, hash_pair(event->source, event->branch_filter));
    return event->source == SOURCE_SOFTWARE && event->has_weights ? hash_pair(hash, 1) : hash;
}

void counts_settle_series(struct counts *counts, const struct recording_info *info)
{
    bool has_stacks = false;
    uint64_t setup = 0;
    VECTOR_EACH(event, &info->events)
        setup ^= (*event)->is_off_cpu ? 0 : hash_event(*event);
    VECTOR_EACH(item, &counts->series) {
        struct series *series = *item;
        has_stacks |= series->event.source != SOURCE_TIMER;
        series->cpu_time = cpu_time_of(series);
        series->depth = depth_of(series);
        if (settle_precision(series))
            setup ^= hash_pair(hash_event(&series->event), series->event.precision);
        /* Text tells the period only by its samples. */
        struct series whole = counts_whole_series(counts, series);
        uint64_t period = series->event.type == PERF_TYPE_MAX ? whole.period_sum / MAX_OF(whole.samples, 1) : 0;
        if ((series->depth || period) && !series->event.is_off_cpu && counts_is_first_of_kin(counts, series))
            setup ^= hash_pair(hash_event(&series->event), hash_pair(series->depth, period));
    }
    VECTOR_EACH(series, &counts->series) {
        (*series)->setup = hash_pair(setup, has_stacks);
        (*series)->accompanies_stacks = has_stacks && (*series)->event.source == SOURCE_TIMER;
    }
}
