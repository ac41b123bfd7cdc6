/*
 * Counts branch stacks. An entry and the range that leads up to it are one "step" of three raw addresses, so the hot
 * loop makes one lookup an entry, and only a step that is new gets translated. The table grows with the hot code, to
 * stay in the cache, and at a fixed size it is poured into the tallies.
 */
#pragma once

#include "collect/space/processes.h"
#include "counts/counts.h"

enum {
    /* Straight-line code is never this long. */
    RANGE_MOST_BYTES = 1 << 20
};

/* Steps are equal only within one view and one series. */
struct step_setting {
    uint64_t generation, series;
};

/* All zeros is empty. */
struct stack_counter {
    uint32_t *slots; /* a step's number + 1, or 0 */
    unsigned slot_bits;
    VECTOR(struct step) steps;
    VECTOR(struct step_places) places; /* one for each step */
    MAP(struct step_setting) settings;
    uint64_t entries; /* since the last flush; it bounds the steps' counts */
    bool may_have_retpolines;
    bool stays_small; /* it is poured much sooner, which costs more translations */
};

/* `counts` must be the same at every call, and is complete only after stack_counter_flush(). */
void stack_counter_add(struct stack_counter *counter, struct counts *counts, const struct view *view,
                       const struct series *series, const struct sample *sample);
void stack_counter_flush(struct stack_counter *counter, struct counts *counts);
void stack_counter_deinit(struct stack_counter *counter);

/* Whether the event's stacks hold all taken branches, so that the code between neighbours is straight. */
bool stack_holds_every_branch(const struct event *event);
bool stack_newest_is_doubled(const struct branch *stack, size_t depth);

static inline bool branch_is_wrong_path(const struct branch *entry)
{
    return (entry->flags >> BRANCH_SPECULATION_SHIFT & 3) == 1;
}
