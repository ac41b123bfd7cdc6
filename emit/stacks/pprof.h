/* pprof's format: a gzipped protocol buffer of call stacks, with names, so that its readers need no binary. */
#pragma once

#include "base/buffer.h"
#include "views/stacks/module_files.h"

typedef VECTOR(const struct series *) series_list;

struct pprof_summary {
    uint64_t samples, samples_with_callers, samples_with_lines;
    size_t functions;
    bool is_cpu_time; /* else the second value counts the event itself */
};

/*
 * Appends the call stacks of these series, of which there is at least one, from the counts behind `files`.
 * `weighs_samples_alike` is for series without a common unit.
 */
MUST_USE struct error *pprof_write(struct module_files *files, const series_list *series, bool weighs_samples_alike,
                                   struct buffer *bytes, struct pprof_summary *summary);
