#include "counts/scale/event_choice.h"

#include "counts/filter.h"

#include <linux/perf_event.h>
#include <string.h>

/* No event that counts executions has one of these numbers on any of the three, so the CPU need not be known. */
static bool is_misprediction_code(uint64_t config)
{
    enum {
        X86_RETIRED = 0xc5, /* Intel's BR_MISP_RETIRED, and AMD's ex_ret_brn_tkn_misp */
        AMD_ANY = 0xc3,
        AMD_RETURNS = 0xc9,
        AMD_INDIRECT = 0xca,
        INTEL_EXECUTED = 0x89,
        ARM_EXECUTED = 0x10,
        ARM_RETIRED = 0x22,
    };
    uint64_t x86 = config & UINT64_C(0xf000000ff); /* the event select, with AMD's upper bits */
    return x86 == X86_RETIRED || x86 == AMD_ANY || x86 == INTEL_EXECUTED || config == AMD_RETURNS ||
           config == AMD_INDIRECT || config == ARM_EXECUTED || config == ARM_RETIRED;
}

/* Text has only the name, such as r20c5:u, cpu_core/r20c5/ or cpu/event=0xc5,umask=0x20/. Else 0. */
static uint64_t code_in_name(const char *name)
{
    const char *term = strstr(name, "event="), *slash = strchr(name, '/');
    term = term ? term : strstr(name, "config=");
    if (term)
        return strtoull(strchr(term, '=') + 1, NULL, 0);
    const char *raw = slash ? slash + 1 : name;
    char *end;
    uint64_t code = *raw == 'r' ? strtoull(raw + 1, &end, 16) : 0;
    return code && strchr(":/,", *end) ? code : 0;
}

static bool counts_mispredictions(const struct event *event)
{
    static const char *const parts[] = {"misp", "mis_pred", "branch-misses", "branch-load-misses"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(event->name, parts[i]))
            return true;
    if (event->type == PERF_TYPE_HARDWARE)
        return (uint32_t)event->config == PERF_COUNT_HW_BRANCH_MISSES;
    if (event->type == PERF_TYPE_MAX && !event->config)
        return is_misprediction_code(code_in_name(event->name));
    bool is_raw = event->type == PERF_TYPE_RAW || event->type >= PERF_TYPE_MAX;
    return is_raw && !event->measures_time && is_misprediction_code(event->config);
}

static bool is_named(string_list words, const struct series *series)
{
    return series->samples && !series->event.is_off_cpu && events_include(words, series->event.name);
}

static bool is_chosen(string_list words, const struct counts *counts, const struct series *series)
{
    bool has_leader = false, has_traces = false;
    VECTOR_EACH(other, &counts->series)
        if ((*other)->setup == series->setup && is_named(words, *other)) {
            has_leader |= !(*other)->event.is_member;
            has_traces |= (*other)->event.source == SOURCE_SOFTWARE;
        }
    if (series->event.is_member)
        return is_named(words, series) && !has_leader;
    /* Ticks account for the time that the traces lack. */
    return is_named(words, series) || (has_traces && series->samples && series_is_clock_ticks(series));
}

series_list events_for_profile(string_list words, const struct counts *counts, struct warnings *warnings)
{
    bool has_others = false;
    VECTOR_EACH(series, &counts->series)
        has_others |= is_chosen(words, counts, *series) && !counts_mispredictions(&(*series)->event);
    series_list chosen = {0};
    VECTOR_EACH(item, &counts->series) {
        const struct series *series = *item;
        if (!is_chosen(words, counts, series))
            continue;
        bool is_unfit = !words.count && counts_mispredictions(&series->event);
        if (!is_unfit || !has_others)
            VECTOR_PUSH(&chosen, series);
        if (is_unfit)
            warnings_add(warnings, error_detail(error_new("the event '%s' counts mispredictions, not executions, %s",
                                                          series->event.name,
                                                          has_others ? "and is left out" : "but there is no other"),
                                                "For a profile of mispredictions, name it with convert's --event."));
    }
    return chosen;
}
