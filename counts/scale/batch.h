/* Recordings made alike, whose counts add up as they are, and how two such batches compare. */
#pragma once

#include "counts/scale/scale.h"

/* The weights of a series' samples, in nanoseconds: see address_count. */
struct series_surplus {
    uint64_t series, unused_key;
    uint64_t samples, weight_sum;
};

struct batch {
    uint64_t setup, unused_key;
    series_list all, used; /* never empty; all that were chosen */
    struct series lead;    /* the first in use, with all its classes */
    bool from_stacks;
    bool weighs_traces; /* its software stacks count by the time that they stand for */
    uint64_t samples;   /* of the series in use */
    uint64_t amount;    /* their ranges or, without stacks, their samples */
    uint64_t cpu_time;  /* nanoseconds; 0 if unknown */
    MAP(struct series_surplus) surpluses;

    /* For scale.c. */
    const struct batch *family; /* the first of those that share an event with it */
    double unit;                /* what one count stands for, beside one of any other batch */
    bool is_assumed;            /* its event or period is not stated, and is taken to be another's */
};

typedef MAP(struct batch) batch_map;

enum batch_relation {
    BATCH_UNRELATED,
    BATCH_ALIKE,
    BATCH_ASSUMED_ALIKE,
    BATCH_OTHER_RATE, /* one event, at another period or depth */
};

/* In an order that does not depend on that of the inputs. */
batch_map batches_find(const struct counts *counts, const series_list *chosen, enum scale_use use);
void batches_deinit(batch_map *batches);
/* What a count of a series in use stands for, in the batch's own unit. */
double batch_worth_of(const struct batch *batch, const struct series *series);
/* What its traces would have added had they not ended early, as a share of what they hold. */
double batch_surplus_of(const struct batch *batch, const struct series *series);
bool batch_names_event(const struct batch *batch);
/* *ratio is what a count of `other` stands for, in counts of `base`. */
enum batch_relation batch_compare(const struct batch *base, const struct batch *other, double *ratio);
/* As in "cycles:u (hardware, period 10,007, 32 deep, 500 samples)". The caller frees it. */
char *batch_describe(const struct batch *batch);
