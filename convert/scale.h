/* Which series of counts a profile is made from, and what puts them on one scale. */
#pragma once

#include "lbr/counts.h"

struct series_weight {
    uint64_t series, unused_key;
    double weight;
};

struct scale {
    bool from_stacks; /* else from sample addresses alone */
    enum sample_source source;
    uint64_t samples; /* of the series in use */
    double untraced;  /* the share of CPU time that has clock ticks but no software stacks, and so is left out */
    MAP(struct series_weight) weights;
};

/* Fails if there is nothing to convert. */
MUST_USE struct error *scale_choose(struct scale *scale, const struct counts *counts);
/* Changes to the clock ticks of a software recording, which also cover the threads that were not traced. */
MUST_USE struct error *scale_choose_ticks(struct scale *scale, const struct counts *counts);
/* At least 1, or 0 for a series that is not in use. */
double scale_weight(const struct scale *scale, const struct series *series);
uint64_t scale_count(double weight, uint64_t count);
/* How much a tally gives: its ranges or, without stacks, its samples. */
uint64_t scale_amount(const struct scale *scale, const struct tally *tally);
void scale_deinit(struct scale *scale);
