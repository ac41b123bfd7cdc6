/* How many bytes of machine code a function takes, by itself and at each place where it is inlined. */
#pragma once

#include "binary/code/probes.h"
#include "convert/context/context_trie.h"
#include "convert/flow/hot_code.h"

/* `sizes` starts empty. It is a trie upside down: a node's children are the functions that it is inlined into. */
void context_sizes_build(struct context_trie *sizes, const struct hot_code *hot, const struct probes *probes);
/* The size of the copy whose callers best match those of `context`, a node of another trie. */
uint64_t context_sizes_find(struct context_trie *sizes, const struct trie_node *context);
