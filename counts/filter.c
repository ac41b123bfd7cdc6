#include "counts/filter.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

static bool names_task(string_list wanted, int32_t id, const char *name)
{
    VECTOR_EACH(word, &wanted) {
        char *end;
        long number = strtol(*word, &end, 10);
        if ((*end == 0 && number == id) || (name && strcmp(*word, name) == 0))
            return true;
    }
    return wanted.count == 0;
}

static bool names_module(string_list wanted, const struct module *module)
{
    VECTOR_EACH(word, &wanted)
        if (module && (strcmp(*word, module_shown_path(module)) == 0 ||
                       strcmp(path_base_name(*word), path_base_name(module->path)) == 0))
            return true;
    return wanted.count == 0;
}

static uint64_t nanoseconds_of(double seconds)
{
    return seconds < 1e10 ? (uint64_t)round(seconds * 1e9) : UINT64_MAX;
}

bool filter_takes_time(const struct sample_filter *filter, uint64_t *time, uint64_t *wait)
{
    if (filter->from <= 0 && filter->to <= 0)
        return true;
    uint64_t from = nanoseconds_of(filter->from), to = filter->to > 0 ? nanoseconds_of(filter->to) : UINT64_MAX;
    if (!wait)
        return *time >= from && *time < to;
    uint64_t start = MAX_OF(*time - MIN_OF(*wait, *time), from), end = MIN_OF(*time, to);
    if (start >= end)
        return false;
    *time = end;
    *wait = end - start;
    return true;
}

bool filter_takes_sample(const struct sample_filter *filter, const struct filtered_sample *candidate)
{
    return names_task(filter->processes, candidate->sample->pid, candidate->process_name) &&
           names_task(filter->threads, candidate->sample->tid, candidate->thread_name) &&
           names_module(filter->binaries, candidate->module);
}

static bool names_event(const char *word, const char *name)
{
    return text_starts_with(name, word) && strchr(":/,", name[strlen(word)]);
}

bool events_include(string_list words, const char *name)
{
    const char *slash = strchr(name, '/');
    VECTOR_EACH(word, &words)
        if (names_event(*word, name) || (slash && names_event(*word, slash + 1)))
            return true;
    return words.count == 0;
}

static bool names_any_series(string_list words, const struct counts *counts)
{
    VECTOR_EACH(series, &counts->series)
        if (events_include(words, (*series)->event.name))
            return true;
    return false;
}

struct error *events_check(string_list words, const struct counts *counts, struct warnings *warnings)
{
    if (counts->series.count && !names_any_series(words, counts)) {
        struct error *error = error_new("no recorded event has the name that --event gives");
        VECTOR_EACH(series, &counts->series)
            if (counts_is_first_of_kin(counts, *series))
                error_detail(error, "recorded: %s", (*series)->event.name);
        return error;
    }
    VECTOR_EACH(word, &words)
        if (!names_any_series((string_list){word, 1, 1}, counts))
            warnings_add(warnings, error_detail(error_new("no sample is of the event '%s'", *word),
                                                "'hotfeed inspect' lists the recorded events."));
    return NULL;
}

const char *filter_needs_samples(const struct sample_filter *filter)
{
    if (!filter)
        return NULL;
    if (filter->skips_warmup)
        return "--skip-warmup";
    if (filter->from > 0 || filter->to > 0)
        return filter->from > 0 ? "--from" : "--to";
    if (filter->processes.count || filter->threads.count)
        return filter->processes.count ? "--pid" : "--thread";
    return filter->binaries.count ? "--in" : NULL;
}
