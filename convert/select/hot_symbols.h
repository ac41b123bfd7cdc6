/* Where the samples fell in a binary that has no debug info. */
#pragma once

#include "convert/flow/code_counts.h"

struct hot_symbol {
    char *name; /* "function in file", or the file alone for all code without a symbol */
    uint64_t amount;
};
typedef VECTOR(struct hot_symbol) hot_symbols;

/* Largest first. A NULL program stands for all. */
hot_symbols hot_symbols_find(const struct binary *binary, const struct module *module, const struct module *program,
                             const struct counts *counts, const struct scale *scale);
/* Adds a line that names the hottest, with their shares of the recording. Returns the same error. */
struct error *hot_symbols_detail(struct error *error, const hot_symbols *symbols, const struct counts *counts,
                                 const struct scale *scale);
void hot_symbols_deinit(hot_symbols *symbols);
