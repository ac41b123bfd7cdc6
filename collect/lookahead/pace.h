/*
 * Estimates how many cycles a trace will take on a recent out-of-order CPU.
 *
 * Ticks fall by time, so traces of a fixed length would over-count slow code. Traces that last a fixed time do not:
 * code that is twice as slow gets twice the ticks and half the length. Only ratios matter, so a rough model will do:
 * chains of dependent instructions, a limited width and window, and mispredicted branches.
 */
#pragma once

#include "base/macros.h"

#include <Zydis/Zydis.h>

enum {
    PACE_UNITS_PER_CYCLE = 6, /* the width: an instruction takes one unit to issue */
    PACE_SLOTS = 256,
    PACE_PREDICTOR_BITS = 13,
};

/* What an instruction waits for and delivers. Each slot stands for a register, the flags or some memory. */
struct dependencies {
    uint8_t inputs[3], address_inputs[2], outputs[2];
    uint8_t load_cycles, cycles;
    uint8_t issue_units;
    bool is_predicted; /* a conditional or indirect branch */
};

struct prediction {
    uint16_t tag, target;
    bool is_sure;
};

/* Times are in units. All zeros is ready. */
struct pace {
    uint32_t issued, finished;
    uint32_t window[2], window_fill; /* when the instructions that leave the window next had finished */
    uint32_t ready[PACE_SLOTS];
    uint64_t history;
    /* What these learn lasts from one trace to the next. */
    struct prediction by_address[1 << PACE_PREDICTOR_BITS], by_history[1 << PACE_PREDICTOR_BITS];
};

struct operation;

/* Once, before pace_describe(). */
void pace_index_costs(void);
struct dependencies pace_describe(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands);
void pace_begin(struct pace *pace);
/* Adds a block that has run, from its first address to the next block's. */
void pace_add_block(struct pace *pace, const struct operation *operations, size_t count, uint64_t address,
                    uint64_t next, bool was_taken);

/* Adds work that no block shows, as of a string instruction. More than a trace can hold changes nothing. */
static inline void pace_add_instructions(struct pace *pace, uint64_t count)
{
    pace->issued = (uint32_t)MIN_OF(pace->issued + 2 * MIN_OF(count, UINT32_MAX), UINT32_MAX / 2);
}

static inline uint64_t pace_cycles(const struct pace *pace)
{
    return pace->finished / PACE_UNITS_PER_CYCLE;
}
