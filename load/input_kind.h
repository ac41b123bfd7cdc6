/* What a named file is, judged by its start. */
#pragma once

#include "base/input.h"

/* As input_open(), and knows a perf.data directory. */
MUST_USE struct error *input_open_named(const char *path, struct input **input);
/* Goes by the first branch stack. False for a pipe, and for a file that cannot be read. */
bool input_has_call_chains(const char *path);
/* Fails if the output cannot be written, or is an input, a recording or a binary, as after swapped arguments. */
MUST_USE struct error *inputs_check_output(const char *output, string_list inputs);
