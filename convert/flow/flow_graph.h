/* The flow graph: one function's instructions, blocks and edges, with their counts. */
#pragma once

#include "binary/code/instruction.h"
#include "binary/dwarf/source_map.h"
#include "counts/counts.h"

struct flow_instruction {
    struct instruction decoded;
    uint64_t executions; /* from branch stacks, or estimated from samples */
    uint64_t samples;
    uint64_t exact_samples; /* those of them that have no skid */
    uint64_t surplus;       /* executions that make up for traces that ended early, until traces_correct() */
    uint64_t onward;        /* how often the next instruction followed it: in a range or, after a call, by a return */
    float gain;             /* by how much a correction has multiplied the traced executions; 0 if there was none */
    bool starts_block, is_target;
};

/* A call does not end a block. */
struct flow_block {
    size_t first, end; /* instructions */
};

struct flow_edge {
    size_t from, to; /* blocks */
    uint64_t count;
    bool falls_through;
};

struct flow_graph {
    const char *name;                     /* from the debug info, else the symbol table, else NULL */
    const struct source_function *source; /* NULL without debug info */
    char *home;                           /* NULL unless it yields its name to a namesake: see profile/homes.h */
    uint64_t entry;
    struct address_range extent; /* its code, if there is no source */
    bool lacks_probes;           /* though its binary has them: see hot_code_read_probes() */

    /* For each 1 << bucket_bits bytes from the first instruction on, how many start before them. May be empty. */
    VECTOR(uint32_t) buckets;
    unsigned bucket_bits;

    VECTOR(struct flow_instruction) instructions; /* sorted */
    VECTOR(struct flow_block) blocks;             /* these two are empty until flow_graph_find_blocks() */
    VECTOR(struct flow_edge) edges;               /* sorted by from */
    VECTOR(struct branch_count) branches;         /* taken from here, to anywhere; sorted */
    VECTOR(struct branch_count) arrivals;         /* taken from outside the binary to an instruction here */
    uint64_t entry_count;                         /* branches to the entry, from anywhere */
    uint64_t amount;                              /* the ranges or samples that were counted here */
};

enum range_verdict {
    RANGE_COUNTED,
    RANGE_OFF_BOUNDARY, /* an end is not the start of an instruction */
    RANGE_IMPOSSIBLE,   /* it passes over a jump, a call or a return, or out of the function */
};

void flow_graph_decode(struct flow_graph *graph, const struct binary *binary, struct decoder *decoder);
/* The instruction that starts at this address, or NULL. */
struct flow_instruction *flow_graph_instruction_at(const struct flow_graph *graph, uint64_t address);
/* Whether another instruction follows this one without a gap. */
bool flow_graph_next_is_adjacent(const struct flow_graph *graph, size_t index);
/* Whether the code from one instruction to the other can run without a taken branch. */
bool flow_graph_is_straight(const struct flow_graph *graph, const struct flow_instruction *first,
                            const struct flow_instruction *last);
/* Sets the executions from ranges, and says what became of each. */
void flow_graph_count_ranges(struct flow_graph *graph, const struct range_count *ranges, size_t count,
                             enum range_verdict *verdicts);
/* Also joins those with the same ends. */
void flow_graph_sort_branches(struct flow_graph *graph);
/* Makes a block start at the address, if an instruction does. */
void flow_graph_mark_target(struct flow_graph *graph, uint64_t address);
/* Splits at branches and at their targets, recorded ones included. Edges get the counts of branches and ranges. */
void flow_graph_find_blocks(struct flow_graph *graph);
const struct instruction *flow_graph_last_of(const struct flow_graph *graph, size_t block);
uint64_t flow_graph_samples_in(const struct flow_graph *graph, const struct flow_block *block);
void flow_graph_deinit(struct flow_graph *graph);
