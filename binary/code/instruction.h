/* Machine instructions, as far as control flow goes: one interface over a decoder for each architecture. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

enum instruction_kind {
    INSTRUCTION_PLAIN,
    INSTRUCTION_PADDING, /* a no-op */
    INSTRUCTION_CONDITIONAL,
    INSTRUCTION_JUMP,
    INSTRUCTION_INDIRECT_JUMP,
    INSTRUCTION_CALL,
    INSTRUCTION_INDIRECT_CALL,
    INSTRUCTION_RETURN,
    INSTRUCTION_TRAP,    /* never goes on: ud2, int3, hlt */
    INSTRUCTION_INVALID, /* bytes that do not decode; its size is the least step */
};

static inline bool instruction_is_direct(enum instruction_kind kind)
{
    return kind == INSTRUCTION_CONDITIONAL || kind == INSTRUCTION_JUMP || kind == INSTRUCTION_CALL;
}

static inline bool instruction_can_fall_through(enum instruction_kind kind)
{
    return kind != INSTRUCTION_JUMP && kind != INSTRUCTION_INDIRECT_JUMP && kind != INSTRUCTION_RETURN &&
           kind != INSTRUCTION_TRAP;
}

/* What mostly decides how long an instruction takes. */
enum instruction_work {
    WORK_COMPUTE,
    WORK_MOVE, /* between registers, or of a constant or an address */
    WORK_LOAD,
    WORK_STORE,
    WORK_DIVIDE, /* or another that takes tens of cycles */
};

struct instruction {
    uint64_t address;
    uint64_t target; /* of a direct branch or call */
    uint8_t size;
    uint8_t work; /* an instruction_work */
    enum instruction_kind kind;
};

/* General registers are numbered from 0. */
enum {
    REGISTER_ZERO = 31, /* stands for a constant's base */
    REGISTER_COUNT,
};

enum counting_kind {
    COUNTING_NONE,
    COUNTING_ASSIGN,  /* subject = base + offset */
    COUNTING_COMPARE, /* of subject with base + offset */
    COUNTING_JUMP_IF_EQUAL,
    COUNTING_JUMP_IF_UNEQUAL,
};

/* What an instruction does to registers, as far as it takes to follow a loop's counter. */
struct counting_effect {
    enum counting_kind kind;
    uint8_t subject, base;
    int64_t offset;
    uint32_t written; /* a bit for each register */
    bool sets_flags;
};

/* One for each thread. */
struct decoder;

/* Fails for an architecture without a decoder. */
MUST_USE struct error *decoder_create(uint16_t elf_machine, struct decoder **decoder);
void decoder_destroy(struct decoder *decoder);
/* size is at least 1. */
struct instruction decoder_decode(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address);
/* An instruction that is not understood, as all but x86's are, writes everything. */
struct counting_effect decoder_effect(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address);
/* Appends the instruction as assembly. x86 comes in AT&T's syntax unless Intel's is asked for. */
void decoder_print(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address, bool intel_syntax,
                   struct buffer *text);
