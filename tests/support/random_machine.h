/* Random registers and memory on which one instruction can run for real without harm. */
#pragma once

#include "collect/lookahead/cpu_state.h"
#include "collect/lookahead/memory_view.h"
#include "tests/support/encodings.h"

enum {
    SCRATCH_SIZE = 2 * VIEW_PAGE_SIZE
};

struct machine {
    uint8_t *code, *scratch; /* below 2 GB, between pages that cannot be touched */
    uint64_t seed;
    struct encoding instruction;
    struct cpu_state cpu;
    uint64_t target; /* where the last memory operand points, or 0 */
};

void machine_init(struct machine *machine);
/* Fills the state for machine->instruction and puts that in place. False if its addresses cannot be steered. */
bool machine_randomize(struct machine *machine);
/* A page_reader whose context is the machine. */
bool machine_read_page(void *context, uint64_t address, void *bytes);
