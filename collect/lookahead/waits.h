/*
 * A loop that waits for another thread's store never ends in a private view of memory, however short the real wait is.
 * Ticks that fall inside the loop measure that wait, so only their traces may spin. Others end where they reach it.
 */
#pragma once

#include "collect/lookahead/emulator.h"

/* After a full trace: takes back a wait that it ran into, and ends it as TRACE_WAITING. */
void waits_take_back(struct emulator *emulator);
