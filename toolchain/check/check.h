/* How much of a profile fits a build. The build is first reduced to facts, by check_binary.h or check_ir.h. */
#pragma once

#include "toolchain/check/check_facts.h"

enum check_problem {
    CHECK_MISSING,
    CHECK_STALE,
    CHECK_NO_DEBUG_INFO,
    CHECK_IGNORED, /* it fits the source, but the compiler does not take it */
    CHECK_PROBLEM_COUNT,
};

struct check_finding {
    const char *name; /* borrowed from the profile */
    enum check_problem problem;
    const char *reason;
    uint64_t samples; /* lost, with those of the calls that were inlined there */
};

/* Samples are the counts of lines or probes, at every depth of inlining. */
struct check_report {
    uint64_t samples; /* the applied and the lost */
    uint64_t applied, lost[CHECK_PROBLEM_COUNT];
    uint64_t unknown_code;     /* of the lost, those of functions that are missing or wholly different */
    uint64_t set_aside;        /* of the lost, those of functions that have yielded their names */
    uint64_t needs_flags;      /* of the applied, those that only a build with hotfeed's flags takes */
    uint64_t without_line;     /* on line 0: no build can use them, so they are not in `samples` */
    const char *other_program; /* the name of the one that was profiled, if the build is of another; else NULL */
    VECTOR(struct check_finding) findings; /* one for each function, hottest first */
};

void check_report_build(struct check_report *report, const struct check_facts *facts);
void check_report_deinit(struct check_report *report);
