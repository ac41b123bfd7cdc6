/*
 * Runs a vector instruction that has no handler on the recorder's own CPU, with private copies of its operands. Only
 * plain computation qualifies: it cannot fault or branch, and touches no state but its listed operands and MXCSR.
 */
#pragma once

#include "collect/lookahead/operation.h"

/* The number of the instruction's form, or 0 if it does not qualify. */
uint16_t native_prepare(struct operation *operation, const ZydisDecodedInstruction *decoded,
                        const ZydisDecodedOperand *operands);
/* False, with nothing done, if the system refuses executable memory. */
bool native_run(struct emulator *emulator, const struct operation *operation, uint16_t form);
