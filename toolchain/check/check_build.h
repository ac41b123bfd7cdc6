/* Judges a profile against a build, which is given as binaries, as IR files or as a build directory. */
#pragma once

#include "toolchain/check/check.h"

struct check_request {
    const char *path; /* of the profile */
    const char *build, *library;
    string_list binaries, ir, debug_directories, source_maps;
    uint64_t jobs;
    bool json, follows_edits;
    bool *is_foreign; /* if set, is told whether nearly all samples are of code that the build does not have */
};

/* Writes the report, and gives the share of the samples that apply. */
MUST_USE struct error *check_build(const struct check_request *request, const struct profile *profile,
                                   struct warnings *warnings, struct buffer *text, double *applied);
