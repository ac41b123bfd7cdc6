/* Execution counts from timer samples, made to agree with the control flow and with the calls between functions. */
#pragma once

#include "convert/flow/hot_code.h"

/* What one sample on each of its instructions makes of a block. It keeps the digits that would be rounded away. */
enum {
    EXECUTIONS_PER_SAMPLE = 100
};

/*
 * Sets the executions of all instructions. The graphs must have their blocks. How far counts can be trusted depends on
 * how many samples were really taken, so `sample_weight` says by how much they were multiplied.
 */
void count_repair(struct hot_code *hot, double sample_weight, size_t jobs);
