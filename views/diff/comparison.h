/* Two runs side by side: how alike they are, how alike chance would leave them, and what moved by more than that. */
#pragma once

#include "profile/profile.h"
#include "views/stacks/stack_table.h"

enum side {
    SIDE_A,
    SIDE_B,
    SIDE_COUNT
};

/* A function, or one of its lines counted from its declaration. */
struct compared_code {
    uint64_t name, line; /* the name is an interned pointer */
    double weight[SIDE_COUNT];
    uint64_t last_stack; /* in totals: the last that added to it */
};

/* Sums over branch stacks. The executions of a branch within one stack are far from independent. */
struct branch_sums {
    double stacks, runs, taken;
    double runs_squared, taken_squared, runs_by_taken;
};

struct compared_branch {
    uint64_t key, unused_key;
    const char *function, *file;
    uint32_t line, target_line;
    uint64_t target_key; /* "taken" means going there, however a build lays the code out */
    struct branch_sums sums[SIDE_COUNT];
};

struct moved {
    const char *function, *file;
    uint32_t line, target_line; /* these and the file for branches only */
    double value[SIDE_COUNT];   /* a function's share, or a branch's taken ratio */
    double noise;               /* the largest difference that would not have been listed */
    double importance;
};

typedef VECTOR(struct moved) moved_list;

/* A function's nanoseconds, divided by the side's work. */
struct timed_function {
    const char *function;
    double self[SIDE_COUNT], total[SIDE_COUNT];
    double self_change; /* its size, or 0 if it is within the noise */
};

struct comparison_side {
    double samples;          /* independent ones */
    double lines_per_sample; /* above 1 where a sample is a branch stack, whose counts spread over lines */
    double total;
    double time; /* the nanoseconds that the total stands for; 0 if unknown */
    double work; /* what times are divided by: requests, or 1 */
};

enum verdict {
    VERDICT_ALIKE,
    VERDICT_DIFFERENT,
    VERDICT_TOO_FEW_SAMPLES, /* no difference was seen, but a large one could have been missed */
};

/* All zeros is empty. Set time_kind and the flags, add both sides, and judge. */
struct comparison {
    enum view_time time_kind;
    bool by_lines;
    bool by_stacks;  /* for waits, which all end in the same few system calls, a whole stack stands in for the line */
    bool has_totals; /* both sides have call stacks */
    struct comparison_side sides[SIDE_COUNT];
    struct interner names;
    MAP(struct compared_code) lines, functions;
    MAP(struct compared_code) totals; /* functions with all that they call */
    MAP(struct compared_branch) branches;

    double similarity;  /* the share of the weight that both sides have in the same place */
    double noise_floor; /* two runs of one workload score less only about once in a hundred times */
    double resolution;  /* the share of the weight whose move between two functions is found 19 times in 20 */
    bool paths_differ;
    enum verdict verdict;
    size_t branches_compared;
    /* The most important first. Totals and times leave the verdict alone, which is about where the time goes. */
    moved_list moved_functions, moved_branches, moved_totals;
    VECTOR(struct timed_function) moved_times;
};

void comparison_add(struct comparison *comparison, enum side side, const char *function, uint32_t line, double weight);
/* Adds to a function's total, once for each of a side's stacks, numbered from 1. The name must be one of `names`. */
void comparison_add_total(struct comparison *comparison, enum side side, const char *function, uint64_t stack,
                          double weight);
/* Adds the counts of lines. With `hashes_names`, names become the hashes that an MD5 profile has. */
void comparison_add_profile(struct comparison *comparison, enum side side, const struct profile *profile,
                            bool hashes_names);
/* Adds the conditional branches in the counts behind `files`, which must keep paths. */
MUST_USE struct error *comparison_add_branches(struct comparison *comparison, enum side side,
                                               struct module_files *files);
/* Sets paths_differ from the branch stacks in builds that both sides ran. The counts must keep paths. */
void comparison_test_paths(struct comparison *comparison, const struct counts *a, const struct counts *b);
/* Both sides must have weight and samples. */
void comparison_judge(struct comparison *comparison);
bool comparison_has_times(const struct comparison *comparison);
/* The nanoseconds that a share of a side stands for, divided by its work. NaN unless both sides tell them. */
double comparison_time(const struct comparison *comparison, enum side side, double share);
void comparison_deinit(struct comparison *comparison);
