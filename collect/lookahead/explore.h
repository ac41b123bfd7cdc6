/* Decodes ahead of need. Decoding costs as much as running an instruction fifty times, and is better done between
 * pauses. */
#pragma once

#include "collect/lookahead/emulator.h"

/* Both decode some of the code that can be reached, from the last trace or from an address. The process may be running.
 */
void explore_trace(struct emulator *emulator, pid_t process);
void explore_from(struct emulator *emulator, pid_t process, uint64_t address);
