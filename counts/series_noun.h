/* What summaries call the samples of a series. "Sample" alone is every one that is stored, so parts get other names. */
#pragma once

#include "counts/counts.h"

#include <string.h>

/* A software recording's samples are its traces and its ticks. */
static inline const char *series_noun(const struct series *series)
{
    if (series->event.source == SOURCE_SOFTWARE)
        return "trace";
    bool is_clock = series->event.name && strstr(series->event.name, "cpu-clock");
    return series->accompanies_stacks && is_clock ? "tick" : "sample";
}

/* For several series, taken one by one. `noun` is NULL before the first. */
static inline const char *series_noun_with(const char *noun, const struct series *series)
{
    return !noun || strcmp(noun, series_noun(series)) == 0 ? series_noun(series) : "sample";
}
