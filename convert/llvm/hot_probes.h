/* The pseudo probes that count for the hot code. */
#pragma once

#include "binary/code/probes.h"
#include "convert/flow/hot_code.h"

/*
 * Reads the probes of all of the hot code's functions, and marks the graphs that have none.
 * Call probes_deinit() even after a failure.
 */
MUST_USE struct error *hot_code_read_probes(struct hot_code *hot, struct probes *probes, struct warnings *warnings);
