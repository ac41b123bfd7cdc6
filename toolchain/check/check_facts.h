/*
 * What a build says about the functions that a profile names. Facts form a set, so a function counts once however many
 * modules hold it and however often it was inlined.
 */
#pragma once

#include "toolchain/check/check_source.h"

enum fact_kind {
    FACT_DEFINED,
    FACT_HAS_LINES,
    FACT_HAS_DISCRIMINATORS,
    FACT_LOADED,       /* LLVM's loader saw the unoptimized body, so its lines and sites are complete */
    FACT_SOURCE,       /* detail: an enum source_likeness */
    FACT_PROGRAM,      /* of no function: the build has a main; detail: whether the marks exclude its program */
    FACT_STANDS_ALONE, /* GCC has left a copy that is not inlined */
    FACT_OBSTACLE,     /* detail: an enum obstacle */
    FACT_CHECKSUM,     /* detail: the checksum of its probes */
    FACT_LINE_ZERO,    /* at the offset that line 0 has */
    FACT_LINE,         /* at an offset with code */
    FACT_RULED_OUT,    /* at an offset; detail: whether GCC takes this code there for never run, whatever its count */
    FACT_SITE,         /* at an offset; detail: a discriminator */
    FACT_CALL,         /* at an offset; detail: the callee's key, or ANY_CALLEE */
    FACT_LATE_CALL,    /* the same, where GCC inlines only after it has read the profile */
};

/* Why a compiler may not read a function's own counts. Those of its inlined copies are found from their callers. */
enum obstacle {
    OBSTACLE_CUT_NAME, /* these three are described in toolchain/look_up.h */
    OBSTACLE_SKIPPED,
    OBSTACLE_WITHOUT_FLAGS, /* one of those two, unless the build has hotfeed's flags, which cannot be seen */
    OBSTACLE_LATE_CLONE,    /* GCC drops the counts of unknown names before it makes the clones */
};

enum {
    ANY_CALLEE = 0
};

struct fact {
    uint64_t function, statement;
};

/* A line or a call that the profile expects of a function. */
struct landmark {
    struct location at;
    uint64_t callee; /* 0 for a line */
};

/* All the copies of one function in the profile. */
struct profiled_function {
    uint64_t key, unused_key;
    const char *name;
    VECTOR(struct landmark) landmarks; /* sorted by location, each once */
    bool lists_cold_lines;             /* so a line that is absent had no code */
};

struct check_facts {
    const struct profile *profile;
    MAP(struct profiled_function) functions;
    MAP(struct fact) known;
    const struct profile *marked;
    string_list own_profiles; /* these two as in the request */
    bool is_just_built;
    bool skips_none, may_skip_none; /* the build is known to have LOOK_UP_SKIP_NONE, or `flags` would offer it */
    struct source_judge sources;
};

/* Borrows the profile, and the one that has its source marks. */
void check_facts_init(struct check_facts *facts, const struct profile *profile, const struct profile *marked,
                      string_list own_profiles);
void check_facts_deinit(struct check_facts *facts);

/* A function's key, from its name in the profile or in the build. Never 0. */
uint64_t check_key_in_profile(const char *name);
uint64_t check_key_in_build(const struct check_facts *facts, const char *name);
/* Whether a function has yielded its name to a namesake, and no compiler will look its counts up. */
bool check_is_set_aside(const struct check_facts *facts, const char *name);
/* The location that the loader looks up: later passes own the upper bits of a flow-sensitive discriminator. */
struct location check_location(const struct check_facts *facts, struct location at);

/* Does nothing for a function that the profile does not name. */
void check_facts_add(struct check_facts *facts, uint64_t function, enum fact_kind kind, uint32_t offset,
                     uint64_t detail);
/* Notes code on a line, and returns the line's offset. */
uint32_t check_facts_add_line(struct check_facts *facts, uint64_t function, uint32_t declaration_line, uint32_t line);
/* Notes that clang gives another function this one's name. */
void check_facts_add_double(struct check_facts *facts, uint64_t function, unsigned clang_release);
/* Notes the file that defines a function. */
void check_facts_add_source(struct check_facts *facts, uint64_t function, const char *path);
/* Notes a program of the build, as for program_marks_exclude(). */
void check_facts_add_program(struct check_facts *facts, const char *name, const char *main_source);
/* Whether the build has programs, and the profile was made from none of them. */
bool check_facts_show_other_program(const struct check_facts *facts);
bool check_facts_have(const struct check_facts *facts, uint64_t function, enum fact_kind kind, uint32_t offset,
                      uint64_t detail);
