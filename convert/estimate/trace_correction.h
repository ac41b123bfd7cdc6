/* Turns what software stacks have counted into executions, for every format and view. */
#pragma once

#include "convert/select/subject.h"

/* Solves the flow, and adds the time that gave no trace. `hot` must have just been built from `code`. */
void traces_correct(struct hot_code *hot, const struct code_counts *code, const struct conversion *conversion);
