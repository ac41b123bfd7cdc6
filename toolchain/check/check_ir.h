/* Facts about a build, from its IR. Each module gets a process of its own, so LLVM cannot harm the caller. */
#pragma once

#include "toolchain/check/check_facts.h"

/* A file of IR, or a command that writes IR to its standard output. */
struct ir_source {
    char *file;            /* the IR, or the source that the command compiles */
    char *directory;       /* where the command runs */
    string_vector command; /* empty for a file of IR */
    bool skips_none;       /* the build gives LLVM the option that toolchain/look_up.h describes */
};
typedef VECTOR(struct ir_source) ir_sources;

/* Zero is the default. */
struct check_ir_options {
    const char *library;      /* libLLVM */
    const char *profile_path; /* a file that LLVM must be able to load */
    size_t jobs;
    struct warnings *warnings;
};

/* Forks, so no other thread may be running. */
MUST_USE struct error *check_ir(struct check_facts *facts, const ir_sources *sources,
                                const struct check_ir_options *options);
void ir_sources_deinit(ir_sources *sources);
