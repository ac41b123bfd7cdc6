/* Gives a sample's path to each module that its branch stack touches. */
#pragma once

#include "lbr/sample_stack.h"

/* Set the first two; the rest is room to work in, and starts as zeros. */
struct path_counter {
    struct stack_reader *reader;
    struct spill *spill; /* or NULL */
    VECTOR(struct mapped_place) frames, ends;
    VECTOR(const struct region *) touched; /* one for each module */
    struct path path;
};

void path_counter_add(struct path_counter *counter, struct counts *counts, const struct view *view,
                      const struct series *series, const struct sample *sample);
void path_counter_deinit(struct path_counter *counter);
