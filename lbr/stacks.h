/*
 * Counts branch stacks. An entry and the range that leads up to it are one "step" of three raw addresses, so the hot
 * loop makes one lookup an entry, and only a step that is new gets translated. The table has a fixed size: when it is
 * full, it is poured into the tallies.
 */
#pragma once

#include "lbr/processes.h"

enum {
    /* Straight-line code is never this long. */
    RANGE_MOST_BYTES = 1 << 20
};

/* All zeros is empty. */
struct stack_counter {
    uint32_t *slots; /* a step's number + 1, or 0 */
    struct step *steps;
    struct step_places *places; /* one for each step */
    uint32_t count;
};

/* `counts` must be the same at every call, and is complete only after stack_counter_flush(). */
void stack_counter_add(struct stack_counter *counter, struct counts *counts, const struct view *view,
                       const struct series *series, const struct sample *sample);
void stack_counter_flush(struct stack_counter *counter, struct counts *counts);
void stack_counter_deinit(struct stack_counter *counter);
