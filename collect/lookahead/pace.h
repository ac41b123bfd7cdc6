/*
 * Estimates how many cycles a trace will take on a recent out-of-order CPU.
 *
 * Ticks fall by time, so traces of a fixed length would over-count slow code. Traces that last a fixed time do not:
 * code that is twice as slow gets twice the ticks and half the length. Only ratios matter, so a rough model will do:
 * chains of dependent instructions, a limited width and window, mispredicted branches, and cache misses.
 *
 * Modelling costs as much as running. So once it has seen enough code without a miss it rests, and takes that code's
 * speed for all that follows, until the next miss.
 */
#pragma once

#include "collect/lookahead/misses.h"

#include <Zydis/Zydis.h>

enum {
    PACE_UNITS_PER_CYCLE = 6, /* the width: an instruction takes one unit to issue */
    PACE_SLOTS = 64,
    PACE_STORES = 256,
    PACE_PREDICTOR_BITS = 13,
    PACE_RATE_SHIFT = 8,
    PACE_MOST_MISSES = 16, /* in one block */
};

/* What an instruction waits for and delivers. Each slot stands for a register or the flags. */
struct dependencies {
    uint8_t inputs[3], address_inputs[2], outputs[2];
    uint8_t memory_size, cycles;
    uint8_t issue_units;
    uint8_t length;             /* of the instruction, in bytes */
    bool is_predicted : 1;      /* a conditional or indirect branch */
    bool loads : 1, stores : 1; /* through the operand that it names, so not for a push or pop */
    bool pops : 1;
    bool drains : 1;   /* it starts only when all before it are done */
    uint8_t spare : 3; /* so that every bit is defined */
};

struct prediction {
    uint16_t tag, target;
    bool is_sure;
};

struct store {
    uint32_t address, size, ready;
};

struct miss {
    uint64_t place; /* where the instruction ends */
    uint32_t units;
};

/* Times are in units. All zeros is ready. */
struct pace {
    bool is_modelling;
    uint32_t issued, finished;
    uint64_t stalled;                       /* beside these two: see pace_add_stall() */
    uint64_t instructions;                  /* how many had run at `finished` */
    uint64_t rate;                          /* units for each one after them, shifted by PACE_RATE_SHIFT */
    uint32_t calm_units, calm_instructions; /* of the blocks that no miss has held up */
    uint64_t calm_from;                     /* the first instruction that the last miss does not hold up */
    uint32_t window[2], window_fill;        /* when the instructions that leave the window next had finished */
    uint64_t memory_free;                   /* when the last streamed page has arrived */
    uint32_t miss_count;
    struct miss misses[PACE_MOST_MISSES]; /* of the running block */
    uint32_t ready[PACE_SLOTS];
    struct store stores[PACE_STORES]; /* by their first four bytes, and by their last */
    uint64_t history;
    /* What these learn lasts from one trace to the next. */
    struct prediction by_address[1 << PACE_PREDICTOR_BITS], by_history[1 << PACE_PREDICTOR_BITS];
    struct miss_model caches;
};

struct block_run {
    const struct dependencies *needs;
    size_t count;
    uint64_t address, next; /* its first, and the next block's */
    uint64_t instructions;  /* of the trace, with these */
    bool was_taken;
    const uint32_t *accessed; /* the low half of each one's memory address, or NULL */
};

/* Once, before pace_describe(). */
void pace_index_costs(void);
struct dependencies pace_describe(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands);
void pace_begin(struct pace *pace);
/* Optional, before a block runs: fetches what adding it will need. */
void pace_expect_block(const struct pace *pace, uint64_t address);
/* Adds a block that has just run. It is needed only if the pace is_modelling by then. */
void pace_add_block(struct pace *pace, const struct block_run *run);
/* A load by the running instruction, which ends at `place`. Only a trace's first from each page matters. */
void pace_add_load(struct pace *pace, uint64_t place, uint64_t address, uint64_t instructions);

/* Goes back to when so many instructions had run, and removes these cycles of stalls. */
void pace_take_back(struct pace *pace, uint64_t instructions, uint64_t stall_cycles);

/* Adds time in which nothing else runs, as for pause or a string instruction. */
static inline void pace_add_stall(struct pace *pace, uint64_t cycles)
{
    pace->stalled += cycles * PACE_UNITS_PER_CYCLE;
}

/* The time when so many instructions have run. */
static inline uint64_t pace_units(const struct pace *pace, uint64_t instructions)
{
    return pace->finished + pace->stalled + ((instructions - pace->instructions) * pace->rate >> PACE_RATE_SHIFT);
}
