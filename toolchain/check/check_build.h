/* Judges a profile against a build, which is given as binaries, as IR files or as a build directory. */
#pragma once

#include "toolchain/check/check.h"

struct check_request {
    const char *path; /* of the profile */
    const char *build, *library;
    string_list binaries, ir, debug_directories, source_maps;
    string_list own_profiles; /* the sources that were compiled with one, as home_move_in() makes it */
    uint64_t jobs;
    bool json, follows_edits;
    bool is_just_built; /* so the source on disk is what was compiled */
};

struct check_outcome {
    double applied;        /* the share of the samples */
    double set_aside;      /* the share that namesakes have lost */
    bool is_foreign;       /* nearly all samples are of code that the build does not have */
    bool is_other_program; /* by the profile's marks, however much code the two share */
};

/* Writes the report, too. */
MUST_USE struct error *check_build(const struct check_request *request, const struct profile *profile,
                                   struct warnings *warnings, struct buffer *text, struct check_outcome *outcome);
