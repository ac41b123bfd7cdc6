/* The part of counting that only the memory report needs: where each process has its data. All zeros is empty. */
#pragma once

#include "collect/space/processes.h"
#include "counts/counts.h"

struct data_counter {
    struct processes areas; /* with every mapping, of code or not */
};

/* Takes any record but a sample. */
void data_counter_follow(struct data_counter *counter, const struct record *record);
/* Passes over a sample that tells of no access. `code` is what the sample sees. */
void data_counter_add(struct data_counter *counter, struct data_accesses *accesses, const struct view *code,
                      const struct series *series, const struct sample *sample);
void data_counter_deinit(struct data_counter *counter);
