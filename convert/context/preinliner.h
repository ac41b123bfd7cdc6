/* Decides for the whole program which calls to inline, which a compiler that sees one module at a time cannot. */
#pragma once

#include "convert/context/context_trie.h"

/*
 * `trie` is built from `flat`, and `sizes` is from context_sizes_build(). Afterwards only the root's children and the
 * contexts marked should-be-inlined have samples: the others are merged into those.
 */
void preinliner_run(struct context_trie *trie, struct profile *flat, struct context_trie *sizes);
