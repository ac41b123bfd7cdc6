/* Gives a sample's path to each module that its branch stack touches. */
#pragma once

#include "collect/space/processes.h"
#include "counts/counts.h"

/* Room to work in. All zeros is empty. */
struct path_counter {
    VECTOR(struct mapped_place) frames, ends;
    VECTOR(const struct region *) touched; /* one for each module */
    struct path path;
};

void path_counter_add(struct path_counter *counter, struct counts *counts, const struct view *view,
                      const struct series *series, const struct sample *sample);
void path_counter_deinit(struct path_counter *counter);
