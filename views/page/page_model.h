/* What the page of `hotfeed view` explores: samples in time, each with its call stack, thread and instruction. */
#pragma once

#include "lbr/phases/trust.h"
#include "views/annotate/annotation.h"
#include "views/stacks/view_inputs.h"

/* The types that are interned have no padding, and their strings are interned in the model. */
struct page_function {
    const char *name, *symbol, *binary;
};

/* What is not part of a function's identity. */
struct page_function_facts {
    const char *binary, *file;
    bool is_called, in_kernel; /* it is not only inlined */
};

/* A node of the tree of all stacks. Its number is its position + 1, and the root, which is not listed, is 0. */
struct page_node {
    uint64_t parent, function;
};

/* A thread or, in a store, one build under one set of labels. */
struct page_lane {
    const char *process, *thread; /* in a store, the thread has a line for each label's value */
    const char *program, *build;
    int64_t pid, tid;
    uint64_t debut; /* of the build in a store, in seconds since 1970; else 0 */
    uint64_t side;
};

/* Where samples fell. */
struct page_site {
    uint32_t node;
    uint32_t instruction; /* counted from 1 through all functions of both annotations; 0 if it is in none */
    uint32_t is_off_cpu;
};

struct page_sample {
    uint64_t time; /* nanoseconds after the first sample; in a store, from 1970 to its hour */
    uint64_t weight, count;
    uint32_t stack, side; /* its position among that side's unweighed stacks */
    uint32_t lane, site;
};

enum page_side_number {
    PAGE_SHOWN,
    PAGE_BASE,
    PAGE_SIDES
};

struct page_side {
    struct view_inputs *view; /* loaded with times; NULL if there is no such side */
    const char *title;
    const struct annotation *annotation;
    /* The rest is set by page_model_build(). */
    const char *unit; /* "ns" wherever the samples tell time */
    string_list events;
    u64_vector lanes; /* of its counts' call stacks */
    bool has_untimed; /* samples, which are put at time 0 */
};

/* Set the first group, which is borrowed, and leave the rest zero. */
struct page_model {
    struct page_side sides[PAGE_SIDES];
    const struct trust *recordings; /* of the shown side */
    size_t recording_count;
    const string_list *store_labels; /* NULL unless the inputs are a store's */
    enum view_time time;             /* that the page opens with */
    bool opens_at_listing;
    string_list notes;

    struct interner functions, lanes, sites, strings;
    VECTOR(struct page_function_facts) facts; /* one for each function */
    MAP(struct page_node) nodes;              /* parents first */
    VECTOR(struct page_sample) samples;       /* by time */
    uint64_t thinning;                        /* one of so many samples was kept, with the weight of all */
};

MUST_USE struct error *page_model_build(struct page_model *model);
void page_model_deinit(struct page_model *model);
