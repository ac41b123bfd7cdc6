/* The distinct data accesses of memory samples, with how often each was seen. All zeros is empty. */
#pragma once

#include "base/interner.h"

struct module;
struct series;

enum {
    LATENCY_BUCKETS = 65
};

/* A binary's data lies at a fixed distance from its code. That also finds .bss, which no mapping of the file covers. */
struct code_nearby {
    const struct module *module; /* or NULL */
    uint64_t place;              /* where the mapping of its code starts */
    uint64_t distance;           /* from there to the data, modulo 2^64 */
};

/* It has no padding, since accesses are compared as bytes. */
struct data_access {
    const struct series *series;
    const char *area;             /* a mapped file, or a name such as "[heap]"; interned in `names` */
    struct code_nearby nearby[2]; /* the nearest below and above */
    uint64_t source;              /* for memory_source_decode() */
    uint64_t latency_bucket;      /* the number of bits in the latency */
};

struct access_sum {
    uint64_t samples;
    uint64_t timed_samples, latency; /* those that have a latency, and its sum */
};

struct data_accesses {
    struct interner accesses, names;
    VECTOR(struct access_sum) sums; /* one for each access */
};

/* Copies the area. */
void data_accesses_add(struct data_accesses *all, struct data_access access, struct access_sum sum);
/* `equal_of` gives the counterpart of one of other's modules or series. */
void data_accesses_absorb(struct data_accesses *all, const struct data_accesses *other,
                          const void *(*equal_of)(const void *context, const void *original), const void *context);
void data_accesses_deinit(struct data_accesses *all);

static inline const struct data_access *data_accesses_at(const struct data_accesses *all, size_t index)
{
    return all->accesses.entries.items[index].bytes;
}

static inline void access_sum_add(struct access_sum *sum, struct access_sum amount)
{
    sum->samples += amount.samples;
    sum->timed_samples += amount.timed_samples;
    sum->latency = add_saturating(sum->latency, amount.latency);
}
