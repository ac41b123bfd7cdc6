/*
 * Which series of counts a profile is made from, and what puts them on one scale. Recordings made alike add up as they
 * are, those of one event are weighed by what a count stands for, and the rest by the CPU time that they cover.
 */
#pragma once

#include "lbr/counts.h"

struct series_weight {
    uint64_t series, unused_key;
    double weight;
    bool from_stacks;
};

struct scale {
    bool from_stacks; /* at least in part; else from sample addresses alone */
    uint64_t samples; /* of the series in use */
    uint64_t samples_by_source[SOURCE_SOFTWARE + 1], branches_by_source[SOURCE_SOFTWARE + 1];
    string_vector notes; /* what was scaled, and by how much */
    double untraced;     /* the share of CPU time that has clock ticks but no software stacks, and so is left out */
    MAP(struct series_weight) weights;
};

/* Fails if there is nothing to convert, or no common scale. */
MUST_USE struct error *scale_choose(struct scale *scale, const struct counts *counts);
/* Changes to the clock ticks of a software recording, which also cover the threads that were not traced. */
MUST_USE struct error *scale_choose_ticks(struct scale *scale, const struct counts *counts);
/* At least 1, or 0 for a series that is not in use. */
double scale_weight(const struct scale *scale, const struct series *series);
/* Whether a series gives its ranges and branches, rather than its sample addresses. */
bool scale_uses_stacks(const struct scale *scale, const struct series *series);
uint64_t scale_count(double weight, uint64_t count);
/* How much a tally gives: its ranges or, without stacks, its samples. */
uint64_t scale_amount(const struct scale *scale, const struct tally *tally);
/* What those amounts are: "ranges", "samples", or "ranges and samples" where inputs of both kinds are in use. */
const char *scale_unit(const struct scale *scale);
void scale_deinit(struct scale *scale);
