#include "collect/lookahead/instructions/families.h"

const struct instruction_row *const instruction_families[] = {
    control_rows, move_rows,   stack_rows,       flag_rows,   hint_rows, arithmetic_rows, logic_rows, shift_rows,
    bit_rows,     atomic_rows, saved_state_rows, string_rows, vector_arithmetic_rows,
    vector_compare_rows,
    vector_gather_rows,
    vector_insert_rows,
    vector_logic_rows,
    vector_mask_rows,
    vector_move_rows,
    vector_resize_rows,
    vector_shift_rows,
    vector_shuffle_rows,
    vector_text_rows,
    NULL,
};
