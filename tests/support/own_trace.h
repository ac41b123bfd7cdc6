/* Traces a function of the test's own, without running it. x86-64 only. */
#pragma once

#include "collect/lookahead/emulator.h"

typedef uint64_t traced_function(uint64_t argument);

/* Starts as from a sample: with only the general registers known. A return ends the trace at a system call. */
void own_trace_begin(struct emulator *emulator, traced_function *function, uint64_t argument);
/* The function's result. The test fails unless the trace gets that far, and knows it. */
uint64_t own_trace_result(struct emulator *emulator, traced_function *function, uint64_t argument);
/* For cmocka's setup and teardown: the state is an emulator. */
int own_trace_set_up(void **state);
int own_trace_tear_down(void **state);
