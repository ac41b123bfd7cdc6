/* The original functions that a rewritten one stands for. With -icf, BOLT folds equal ones into one. */
#pragma once

#include "base/map.h"
#include "binary/symbol_names.h"

struct bolt_source {
    uint64_t address;
    double share; /* of the rewritten function's counts */
};

typedef VECTOR(struct bolt_source) bolt_sources;

/* For the function at `start`, with equal shares. Empty if the original has no such function. */
bolt_sources bolt_sources_find(const struct symbol_names *rewritten, const struct symbol_names *original,
                               uint64_t start);
/* Shares by the direct calls of each, which `calls` has by address. The other entries are split evenly. */
void bolt_sources_share_out(bolt_sources *sources, const number_map *calls, uint64_t entries);
