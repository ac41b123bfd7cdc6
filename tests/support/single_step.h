/* The interpreter's handlers alone, without its steps. */
#pragma once

#include "collect/lookahead/emulator.h"

/* Runs one instruction. */
void emulator_step(struct emulator *emulator);
