/* The instruction families: one file each, with one table. */
#pragma once

#include "collect/lookahead/operation.h"

/* ROW(ADD, handler, .variant = ...) */
#define ROW(name, ...) {.mnemonic = ZYDIS_MNEMONIC_##name, .run = __VA_ARGS__}
/* The rows of an SSE instruction and of its VEX and EVEX form. */
#define SSE_ROWS(name, ...) ROW(name, __VA_ARGS__), ROW(V##name, __VA_ARGS__)
/* A row for each condition, with its code as the variant. */
#define CONDITION_ROWS(prefix, handler)                                                                                \
    ROW(prefix##O, handler, .variant = 0), ROW(prefix##NO, handler, .variant = 1),                                     \
        ROW(prefix##B, handler, .variant = 2), ROW(prefix##NB, handler, .variant = 3),                                 \
        ROW(prefix##Z, handler, .variant = 4), ROW(prefix##NZ, handler, .variant = 5),                                 \
        ROW(prefix##BE, handler, .variant = 6), ROW(prefix##NBE, handler, .variant = 7),                               \
        ROW(prefix##S, handler, .variant = 8), ROW(prefix##NS, handler, .variant = 9),                                 \
        ROW(prefix##P, handler, .variant = 10), ROW(prefix##NP, handler, .variant = 11),                               \
        ROW(prefix##L, handler, .variant = 12), ROW(prefix##NL, handler, .variant = 13),                               \
        ROW(prefix##LE, handler, .variant = 14), ROW(prefix##NLE, handler, .variant = 15)

/* Ends with NULL. */
extern const struct instruction_row *const instruction_families[];

extern const struct instruction_row control_rows[];
extern const struct instruction_row string_rows[];
