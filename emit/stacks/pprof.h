/* pprof's format: a gzipped protocol buffer of call stacks, with names, so that its readers need no binary. */
#pragma once

#include "base/buffer.h"
#include "counts/scale/weighing.h"
#include "views/stacks/module_files.h"

struct pprof_summary {
    uint64_t samples, samples_with_callers, samples_with_lines;
    size_t functions;
};

/* Appends the call stacks of the shown series, of which there is at least one, from the counts behind `files`. */
MUST_USE struct error *pprof_write(struct module_files *files, const struct weighing *weighing, struct buffer *bytes,
                                   struct pprof_summary *summary);
