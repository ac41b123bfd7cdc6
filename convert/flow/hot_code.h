/* The flow graphs of all the functions that one binary's counts touch. Nothing else of the binary is decoded. */
#pragma once

#include "convert/flow/code_counts.h"
#include "convert/flow/flow_graph.h"

/* How well counts and code agree, in ranges or, without stacks, samples. */
struct code_fit {
    uint64_t counted, outside_code, off_boundary, impossible;
    size_t distinct, distinct_off_boundary; /* the same without their counts */
};

/* Where a graph lies that has no code in the binary: see convert/linker/unlinked.h. */
struct made_up_code {
    uint64_t start, end;
    size_t graph;
};

struct hot_code {
    const struct binary *binary;
    bool is_patched, has_software_stacks; /* as in code_counts */
    double sample_weight;                 /* what the scale has made of one timer sample, on average */
    struct source_map source;
    struct code_names *names;         /* as in code_counts */
    VECTOR(struct flow_graph) graphs; /* in order of their first counted address */
    VECTOR(struct caller_count) callers;
    VECTOR(struct branch_count) relays;  /* as in code_counts; sorted */
    VECTOR(struct made_up_code) made_up; /* sorted */
    struct code_fit fit;
    number_map numbers; /* by source and start of the extent */
};

/* Call hot_code_deinit() also after a failure. */
MUST_USE struct error *hot_code_build(struct hot_code *hot, const struct binary *binary,
                                      const struct code_counts *counts, size_t jobs, struct warnings *warnings);
/* The graph that holds an address, or NULL. */
struct flow_graph *hot_code_graph_at(const struct hot_code *hot, uint64_t address);
/* The graph whose entry a direct call or jump goes to, or NULL. */
struct flow_graph *hot_code_callee_of(const struct hot_code *hot, const struct instruction *instruction);
void hot_code_deinit(struct hot_code *hot);
