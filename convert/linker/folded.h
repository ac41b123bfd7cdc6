/* Finds the hot code that several functions of the source share. */
#pragma once

#include "binary/code/probes.h"
#include "binary/dwarf/twins.h"
#include "convert/flow/hot_code.h"

/* All zeros is empty. */
struct folded {
    struct twins twins;
    struct probes probes; /* of all twins, which lie on each other */
};

/* `hot` must have its calls, and those through stubs resolved. Call folded_deinit() even after a failure. */
MUST_USE struct error *folded_find(struct folded *folded, const struct hot_code *hot, size_t jobs);
void folded_deinit(struct folded *folded);
