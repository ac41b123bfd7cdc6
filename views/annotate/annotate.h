/* Counts and binaries to an annotation. */
#pragma once

#include "counts/scale/weighing.h"
#include "views/annotate/annotation.h"
#include "views/stacks/module_files.h"

struct annotate_options {
    const struct weighing *weighing; /* what it shows makes the first column */
    string_list
        binaries; /* paths or base names of those to show; none stands for those that the user named, or else all */
    string_list symbols;      /* the functions to show, mangled or not; none stands for the hottest */
    size_t most_functions;    /* of the hottest; 0 for no limit */
    size_t most_instructions; /* likewise, in all of them */
    bool lists_callers;       /* also those that are only in call stacks */
    double least_share;       /* that any but the very hottest must have, of some event or of all executions */
    bool shows_unnamed;       /* binaries that the user did not name, even if others were */
    bool folds, intel_syntax;
    string_list source_maps; /* each is OLD=NEW */
};

/* Fails if there is nothing to show, or if a symbol has no counts. Call annotation_deinit() also after a failure. */
MUST_USE struct error *annotation_build(struct annotation *annotation, struct module_files *files,
                                        const struct annotate_options *options);
