/* What a binary shows of the counts that GCC will pass over, though they fit the source. */
#pragma once

#include "binary/code/instruction.h"
#include "binary/dwarf/source_map.h"
#include "toolchain/check/check_facts.h"

/*
 * The key of an inlined function that has only a short name in the debug info, as `key` has. The profile may know its
 * symbol, from a build that did not inline it.
 */
uint64_t check_gcc_key_of_short_name(const struct check_facts *facts, uint64_t caller, uint32_t offset,
                                     const char *name, uint64_t key);
/* `keys` has the key of each of the function's frames. */
void check_gcc_add_function(struct check_facts *facts, const struct binary *binary, struct decoder *decoder,
                            const struct source_function *function, const number_map *keys);
void check_gcc_add_symbols(struct check_facts *facts, const symbol_list *symbols);
