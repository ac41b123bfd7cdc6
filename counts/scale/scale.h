/*
 * Which series of counts a profile is made from, and what puts them on one scale. Recordings made alike add up as they
 * are, those of one event are weighed by what a count stands for, and the rest by the CPU time that they cover.
 */
#pragma once

#include "counts/counts.h"

struct series_weight {
    uint64_t series, unused_key;
    double weight;
    double grain;        /* the weight before any surplus, which is 1 for the finest series */
    double surplus;      /* of traces that ended early: the further weight that makes up for the rest of their time */
    double per_untraced; /* of ticks beside weighed stacks: the ranges that a nanosecond without a trace stands for */
    bool from_stacks;
    bool is_dithered;
};

struct scale {
    bool from_stacks; /* at least in part; else from sample addresses alone */
    uint64_t samples; /* of the series in use */
    uint64_t samples_by_source[SOURCE_SOFTWARE + 1], branches_by_source[SOURCE_SOFTWARE + 1];
    string_vector notes; /* what was scaled, and by how much */
    bool weighs_traces;  /* software stacks count by the time that they stand for */
    /* Shares of CPU time that have clock ticks but no software stacks: the ticks stand in for one, and not the other.
     */
    double estimated, omitted;
    double ranges_of_trace; /* on the scale: what the mean software stack gives, or a tick in its place */
    MAP(struct series_weight) weights;
};

enum scale_use {
    USE_WEIGHED_STACKS,
    USE_RAW_STACKS,
    USE_TICKS, /* of a software recording, which also cover the threads that were not traced */
};

/* Replaces the scale. `events` are as --event names them. Fails if there is nothing to convert, or no common scale. */
MUST_USE struct error *scale_choose(struct scale *scale, const struct counts *counts, enum scale_use use,
                                    string_list events, struct warnings *warnings);
/* At least 1, or 0 for a series that is not in use. */
double scale_weight(const struct scale *scale, const struct series *series);
/* Whether a series gives its ranges and branches, rather than its sample addresses. */
bool scale_uses_stacks(const struct scale *scale, const struct series *series);
uint64_t scale_count(double weight, uint64_t count);

/* Weighs the counts of one series. */
struct series_weight scale_of_series(const struct scale *scale, const struct series *series);
/* Traces are rounded up or down by `key`, so that many counts of 1 keep a weight such as 1.41. */
uint64_t scale_count_of(const struct series_weight *weight, uint64_t count, uint64_t key);
/* The ranges that a tick's time without a trace stands for. */
static inline uint64_t scale_untraced(const struct series_weight *weight, const struct address_count *tick)
{
    return scale_count(weight->per_untraced, tick->weight_sum);
}

/* How much a tally gives: its ranges, those that its ticks stand for or, without stacks, its samples. */
uint64_t scale_amount(const struct scale *scale, const struct tally *tally);
/* What those amounts are: "ranges", "samples", or "ranges and samples" where inputs of both kinds are in use. */
const char *scale_unit(const struct scale *scale);
void scale_deinit(struct scale *scale);
