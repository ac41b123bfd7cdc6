/* Recordings made alike, whose counts add up as they are, and how two such batches compare. */
#pragma once

#include "lbr/counts.h"

struct batch {
    uint64_t setup, unused_key;
    VECTOR(const struct series *) all, used; /* never empty */
    bool from_stacks;
    uint64_t samples;  /* of the series in use */
    uint64_t amount;   /* their ranges or, without stacks, their samples */
    uint64_t cpu_time; /* nanoseconds; 0 if unknown */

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
batch_map batches_find(const struct counts *counts, bool may_use_stacks);
void batches_deinit(batch_map *batches);
bool batch_names_event(const struct batch *batch);
/* *ratio is what a count of `other` stands for, in counts of `base`. */
enum batch_relation batch_compare(const struct batch *base, const struct batch *other, double *ratio);
/* As in "cycles:u (hardware, period 10,007, 32 deep, 500 samples)". The caller frees it. */
char *batch_describe(const struct batch *batch);
