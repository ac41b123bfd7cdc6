/* The parts of a perf.data file before and after its records, read without seeking. */
#pragma once

#include "collect/perf_data/metadata.h"

struct data_header {
    bool is_pipe;
    uint64_t data_offset;
    uint64_t data_size; /* 0 in a pipe, and if the recorder never finished the header */
    uint64_t features;  /* the first 64 bits, which hold all that are read */
};

/* Adds a file's events to the metadata, and leaves the input at the first record. */
MUST_USE struct error *data_header_read(struct input *input, struct metadata *metadata, struct data_header *header);
/* The input must be at the end of the records. *whole is false if the features are cut short. */
MUST_USE struct error *data_header_read_features(struct input *input, const struct data_header *header,
                                                 struct metadata *metadata, bool *whole);
