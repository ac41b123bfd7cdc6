/* Execution counts from timer samples, made to agree with the control flow and with the calls between functions. */
#pragma once

#include "convert/hot_code.h"

/* What one sample on each of its instructions makes of a block. It keeps the digits that would be rounded away. */
enum {
    EXECUTIONS_PER_SAMPLE = 100
};

/* Sets the executions of all instructions. The graphs must have their blocks. */
void count_repair(struct hot_code *hot, size_t jobs);
