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

/* Ends with NULL. */
extern const struct instruction_row *const instruction_families[];

extern const struct instruction_row control_rows[];
extern const struct instruction_row float_arithmetic_rows[];
extern const struct instruction_row float_compare_rows[];
extern const struct instruction_row float_control_rows[];
extern const struct instruction_row float_convert_rows[];
extern const struct instruction_row float_fused_rows[];
extern const struct instruction_row move_rows[];
extern const struct instruction_row stack_rows[];
extern const struct instruction_row flag_rows[];
extern const struct instruction_row hint_rows[];
extern const struct instruction_row arithmetic_rows[];
extern const struct instruction_row logic_rows[];
extern const struct instruction_row shift_rows[];
extern const struct instruction_row bit_rows[];
extern const struct instruction_row atomic_rows[];
extern const struct instruction_row saved_state_rows[];
extern const struct instruction_row string_rows[];
extern const struct instruction_row supplied_rows[];
extern const struct instruction_row vector_arithmetic_rows[];
extern const struct instruction_row vector_compare_rows[];
extern const struct instruction_row vector_gather_rows[];
extern const struct instruction_row vector_insert_rows[];
extern const struct instruction_row vector_logic_rows[];
extern const struct instruction_row vector_mask_rows[];
extern const struct instruction_row vector_move_rows[];
extern const struct instruction_row vector_resize_rows[];
extern const struct instruction_row vector_shift_rows[];
extern const struct instruction_row vector_shuffle_rows[];
extern const struct instruction_row vector_text_rows[];
extern const struct instruction_row x87_rows[];
