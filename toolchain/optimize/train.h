/* Records the training until its samples are enough, and makes the profile. */
#pragma once

#include "base/buffer.h"
#include "toolchain/optimize/workspace.h"

enum {
    TRAINING_DEFAULT_RUNS = 40,
    TRAINING_MOST_MINUTES = 10, /* after which no further run starts */
};

/* All zeros is empty. */
struct training {
    struct buffer profile;  /* the file's bytes */
    string_vector binaries; /* that it covers: the program, and those of its own libraries that ran */
    uint64_t runs;
    bool is_enough, is_from_gcc;
};

/* The profile is for the compiler that built the hot code, or else for BOLT. */
MUST_USE struct error *train_program(struct workspace *work, bool for_bolt, struct training *training);
void training_deinit(struct training *training);
