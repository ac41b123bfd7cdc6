/* The instruction families: one file each, with one table. */
#pragma once

#include "collect/lookahead/operation.h"

/* ROW(ADD, handler, .variant = ...) */
#define ROW(name, ...) {.mnemonic = ZYDIS_MNEMONIC_##name, .run = __VA_ARGS__}
/* The rows of an SSE instruction and of its VEX and EVEX form. */
#define SSE_ROWS(name, ...) ROW(name, __VA_ARGS__), ROW(V##name, __VA_ARGS__)
/* A row for each condition, with its code as the variant. */
#define CONDITION_ROWS(prefix, ...)                                                                                    \
    ROW(prefix##O, __VA_ARGS__, .variant = 0), ROW(prefix##NO, __VA_ARGS__, .variant = 1),                             \
        ROW(prefix##B, __VA_ARGS__, .variant = 2), ROW(prefix##NB, __VA_ARGS__, .variant = 3),                         \
        ROW(prefix##Z, __VA_ARGS__, .variant = 4), ROW(prefix##NZ, __VA_ARGS__, .variant = 5),                         \
        ROW(prefix##BE, __VA_ARGS__, .variant = 6), ROW(prefix##NBE, __VA_ARGS__, .variant = 7),                       \
        ROW(prefix##S, __VA_ARGS__, .variant = 8), ROW(prefix##NS, __VA_ARGS__, .variant = 9),                         \
        ROW(prefix##P, __VA_ARGS__, .variant = 10), ROW(prefix##NP, __VA_ARGS__, .variant = 11),                       \
        ROW(prefix##L, __VA_ARGS__, .variant = 12), ROW(prefix##NL, __VA_ARGS__, .variant = 13),                       \
        ROW(prefix##LE, __VA_ARGS__, .variant = 14), ROW(prefix##NLE, __VA_ARGS__, .variant = 15)

// clang-format off
#define EACH_FAMILY(DO) \
    DO(control) DO(move) DO(stack) DO(flag) DO(hint) DO(arithmetic) DO(logic) DO(shift) DO(bit) DO(atomic) \
    DO(saved_state) DO(string) DO(supplied) DO(x87) \
    DO(float_arithmetic) DO(float_compare) DO(float_control) DO(float_convert) DO(float_fused) \
    DO(vector_arithmetic) DO(vector_compare) DO(vector_gather) DO(vector_insert) DO(vector_logic) DO(vector_mask) \
    DO(vector_move) DO(vector_resize) DO(vector_shift) DO(vector_shuffle) DO(vector_text)
// clang-format on
#define DECLARE_FAMILY(name) extern const struct instruction_row name##_rows[];
EACH_FAMILY(DECLARE_FAMILY)

/* Ends with NULL. */
extern const struct instruction_row *const instruction_families[];

/* A row's `prepare`, for an instruction whose address is in a fixed register: no prefix may change its meaning. */
bool has_plain_address(struct operation *operation, const ZydisDecodedInstruction *decoded);
