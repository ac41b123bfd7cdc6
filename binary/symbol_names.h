/* Every name in the symbol table, aliases included, for formats whose readers look functions up by name. */
#pragma once

#include "binary/binary.h"

struct symbol_name {
    uint64_t address;
    const char *text;
    const char *file;      /* of a local symbol, if the table names it; else NULL */
    uint32_t index;        /* in the table */
    uint32_t local_number; /* from 1, by address, among the local symbols of this name; 0 if it is not local */
    bool is_function;
    bool is_ambiguous; /* a function at another address has this name too */
};

struct symbol_names {
    VECTOR(struct symbol_name) by_address; /* at one address, functions first and then in the table's order */
    VECTOR(struct symbol_name) by_text;
};

void symbol_names_init(struct symbol_names *names, const struct binary *binary);
/* These two return the first of *count neighbours. */
const struct symbol_name *symbol_names_at(const struct symbol_names *names, uint64_t address, size_t *count);
const struct symbol_name *symbol_names_starting_with(const struct symbol_names *names, const char *prefix,
                                                     size_t *count);
/* The symbol that has the same text as `name` has in `others`, and the same place among those in its table. Or NULL. */
const struct symbol_name *symbol_names_twin(const struct symbol_names *names, const struct symbol_names *others,
                                            const struct symbol_name *name);
/* How many symbols of this text, and if asked of this file, come before it in the table. */
size_t symbol_names_rank(const struct symbol_names *names, const struct symbol_name *name, bool within_file);
void symbol_names_deinit(struct symbol_names *names);
