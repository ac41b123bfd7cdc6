#include "collect/lookahead/instructions/families.h"

const struct instruction_row *const instruction_families[] = {
    control_rows, move_rows,   stack_rows,       flag_rows,   hint_rows, arithmetic_rows, logic_rows, shift_rows,
    bit_rows,     atomic_rows, saved_state_rows, string_rows, NULL,
};
