/*
 * A second, compact form of the commonest integer instructions. On large code, time goes to cache misses and to
 * mispredicted calls of handlers, so a step is small and runs without a call.
 *
 * A step knows nothing of faults or unknown values. Wherever one could matter, the operation's handler runs instead.
 */
#pragma once

#include "collect/lookahead/operation.h"

enum step_alu {
    ALU_ADD,
    ALU_SUBTRACT,
    ALU_COMPARE,
    ALU_AND,
    ALU_TEST,
    ALU_OR,
    ALU_XOR,
    ALU_COUNT
};

/* The operands: a register and the sum, a register and memory, or memory and the value. */
enum step_operands {
    ALU_ON_SUM,
    ALU_FROM_MEMORY,
    ALU_TO_MEMORY
};

/* For sizes of 1, 4 and 8. */
#define STEP_ALU_KIND(alu, size, operands) (STEP_FIRST_ALU + 9 * (alu) + 3 * ((size) / 4) + (operands))

enum __attribute__((packed)) step_kind {
    STEP_HANDLER,
    STEP_END,
    STEP_MOVE,
    STEP_LOAD,
    STEP_STORE,
    STEP_MOVE_WORD, /* these three are the same, for 8 bytes and no index */
    STEP_LOAD_WORD,
    STEP_STORE_WORD,
    STEP_PUSH,
    STEP_POP,
    STEP_JUMP_IF,
    STEP_JUMP,
    STEP_CALL,
    STEP_RETURN,
    STEP_FIRST_ALU,
    STEP_KINDS = STEP_ALU_KIND(ALU_COUNT, 1, 0),
};

/* How a result goes into a word. */
enum __attribute__((packed)) step_write {
    WRITE_NOTHING,
    WRITE_LOW_1,
    WRITE_LOW_2,
    WRITE_LOW_4,
    WRITE_ONLY_1, /* and clear the rest */
    WRITE_ONLY_2,
    WRITE_ONLY_4,
    WRITE_ALL,
};

enum {
    STEP_BLOCK_START = GPR_COUNT, /* as a base: cpu.rip, which stays there while steps run */
};

/* Its sum is base + (index << scale) + displacement: an address, or a source. Its value is `gpr` + immediate. */
struct step {
    enum step_kind kind;
    uint8_t number; /* of its operation in the block */
    uint8_t gpr, base, index;
    uint8_t scale; /* of a conditional jump, its condition */
    uint8_t spare; /* the bits of a word above the source of a move that extends the sign */
    enum step_write write;
    uint16_t start, end; /* of its instruction, within the block */
    int32_t displacement, immediate;
};

/* A bit for each general register that it may use. */
static inline uint32_t step_gprs(const struct step *step)
{
    return (1u << GPR_RSP | 1u << step->gpr | 1u << step->base | 1u << step->index) & GPRS_GENERAL;
}

/*
 * Fills at most count + 1 steps, of which the last is STEP_END, and returns how many. `gprs` gets a bit for each
 * register that they use.
 */
size_t steps_make(struct step *steps, const struct operation *operations, size_t count, uint16_t *gprs);
