/* The annotation: hot functions, instruction by instruction. The terminal, JSON and HTML forms all print this. */
#pragma once

#include "base/interner.h"
#include "binary/code/instruction.h"

enum {
    ANNOTATION_MOST_COLUMNS = 8,
    ANNOTATION_GRAINS = 4096, /* in a weight of 1 */
};

/* One sampled event. */
struct annotated_column {
    const char *event, *noun; /* the noun is for one of its samples */
    uint64_t samples, weight; /* of the whole recording; the weight is the sum of the samples' periods */
    bool is_precise;          /* otherwise a sample may have skidded past the instruction that caused it */
};

/* A share of the whole is weight / the column's weight. */
struct annotated_amount {
    uint64_t samples, weight;
};

static inline void annotated_amount_add(struct annotated_amount *sum, struct annotated_amount amount)
{
    sum->samples = add_saturating(sum->samples, amount.samples);
    sum->weight = add_saturating(sum->weight, amount.weight);
}

/* Something counted by name: a branch's target, or the cache level that served a load. */
struct annotated_part {
    const char *name;
    uint64_t address; /* of a target in the same binary, else 0 */
    uint64_t count;
};

/* A place in the source. There is one object for each place, so pointers can be compared. */
struct annotated_place {
    const char *function;                 /* demangled */
    const char *file;                     /* as the debug info has it, or NULL */
    uint32_t line;                        /* 0 if unknown */
    const char *text;                     /* the source line without its end; NULL if the file was not found */
    const struct annotated_place *caller; /* the call that `function` was inlined at, or NULL */
};

struct annotated_instruction {
    uint64_t address; /* at link time */
    uint8_t size;
    enum instruction_kind kind;
    const char *text;                    /* as in "jne 0x1140" or "call 0x1030 <puts>" */
    const struct annotated_place *place; /* NULL without debug info */

    struct annotated_amount amounts[ANNOTATION_MOST_COLUMNS]; /* by column */
    uint64_t executions;                                      /* as counted in branch stacks */

    uint64_t target; /* of a direct branch or call, else 0 */
    size_t jumps_to; /* the number of the instruction in this function that a direct jump goes to, else SIZE_MAX */
    bool is_target;  /* of a jump in this function, direct or recorded */
    uint64_t taken, not_taken;            /* the taken ratio of a conditional branch is taken / (taken + not_taken) */
    uint64_t recorded, mispredicted;      /* its entries in branch stacks, and how many of those were mispredicted */
    uint64_t cycles, timed;               /* cycles / timed is the mean time from the taken branch before to this one */
    const struct annotated_part *targets; /* of an indirect jump or call, most frequent first */
    size_t target_count;

    uint64_t latency, latency_samples;   /* latency / latency_samples is a load's mean latency in cycles */
    const struct annotated_part *levels; /* most frequent first */
    size_t level_count;

    bool is_folded; /* in a cold stretch, which a form may show as one line */
};

struct annotated_function {
    const char *name;          /* demangled */
    const char *symbol;        /* as in the binary */
    const char *binary;        /* its path */
    const char *build;         /* its ID in hex, or NULL */
    const struct binary *file; /* only to tell binaries apart */
    uint64_t entry;
    struct annotated_amount amounts[ANNOTATION_MOST_COLUMNS]; /* sums over the instructions */
    uint64_t executions;                                      /* likewise */
    uint64_t calls;                                           /* recorded branches to the entry */
    VECTOR(struct annotated_instruction) instructions;        /* sorted */
};

/* What an item of the counts' slices adds to. Functions are numbered from 1 here, and 0 is none. */
struct annotated_item {
    uint32_t function, instruction; /* for a total of software stacks, the latter is their class */
    uint32_t detail; /* the number of a range's last instruction, a target, a column or a level; or stacks' grain */
    uint32_t callee; /* that a branch enters */
    uint32_t length; /* of a range, in instructions, also if its function is not listed */
    bool is_total;   /* the branch stacks, or a column's weight */
    uint32_t grain;  /* of the software stacks whose periods these are */
    double weight;   /* of its amounts, before any correction */
};

/* All zeros is empty. Names, paths and source lines are raw bytes: every form must escape them. */
struct annotation {
    /* The first tells best where time went: it is what `samples` means. There is none if there are only stacks. */
    struct annotated_column columns[ANNOTATION_MOST_COLUMNS];
    size_t column_count;
    uint64_t executions;  /* of all functions, shown or not; 0 without branch stacks */
    bool has_predictions; /* whether the hardware told mispredictions */

    VECTOR(struct annotated_function) functions; /* hottest first */
    size_t functions_left_out;                   /* colder ones */
    string_list notes;                           /* sentences for the reader: skid, missing source */

    VECTOR(struct annotated_item) items; /* one for each of the slices' */

    struct interner storage; /* of all that the pointers above lead to */
};

void annotation_deinit(struct annotation *annotation);
