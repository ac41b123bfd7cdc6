#include "collect/lookahead/instructions/families.h"

const struct instruction_row *const instruction_families[] = {
    control_rows,
    string_rows,
    NULL,
};
