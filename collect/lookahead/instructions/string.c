/* String instructions. */
#include "collect/lookahead/instructions/families.h"

const struct instruction_row string_rows[] = {{0}};
