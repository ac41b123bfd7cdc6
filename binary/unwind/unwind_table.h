/*
 * A binary's call frame information: how to get from an instruction to its caller's registers. libdw works a rule out
 * once for each address, and the table keeps it in a few bytes. Not safe across threads.
 */
#pragma once

#include "base/macros.h"

enum {
    UNWIND_REGISTERS = 33,         /* by their DWARF numbers: enough for x86-64 and AArch64 */
    UNWIND_CFA = UNWIND_REGISTERS, /* the canonical frame address, which is the caller's stack pointer */
};

/* The DWARF numbers of the registers that matter. */
struct unwind_machine {
    uint16_t elf_machine;
    uint8_t stack_pointer, frame_pointer, return_address, program_counter;
};

extern const struct unwind_machine unwind_x86_64, unwind_aarch64;

/* One step of a DWARF expression. */
struct unwind_operation {
    uint64_t atom, first, second;
};

/* A register plus an offset, or an expression; and then perhaps what memory holds there. */
struct unwind_formula {
    uint8_t target, base;
    bool is_address;
    uint8_t operation_count; /* if not 0, `offset` is the number of the first operation */
    int32_t offset;
};

enum unwind_kind {
    UNWIND_NO_RULE,
    UNWIND_CALL,
    UNWIND_SIGNAL, /* the frame above was interrupted, and made no call */
    UNWIND_OUTERMOST,
};

/* Valid until the next lookup. The first formula gives the CFA. Registers without one keep their values. */
struct unwind_rule {
    enum unwind_kind kind;
    const struct unwind_formula *formulas;
    size_t count;
    const struct unwind_operation *operations;
    bool starts_here; /* the offset is the first of a rule in .debug_frame, so an instruction begins there */
};

struct unwind_table;

/* Takes the descriptor over, which may be -1. NULL unless it is an ELF file for one of the two machines. */
struct unwind_table *unwind_table_create(int descriptor);
/* That of the running kernel's vDSO, or NULL. */
struct unwind_table *unwind_table_create_vdso(void);
/* For the instruction at an offset in the file. */
struct unwind_rule unwind_table_find(struct unwind_table *table, const struct unwind_machine *machine, uint64_t offset);
void unwind_table_destroy(struct unwind_table *table);
