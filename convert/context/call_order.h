/* An order of functions with callers before callees. In a cycle of calls, the hottest calls decide. */
#pragma once

#include "convert/context/context_trie.h"

/* Appends the functions' numbers. Pairs with at most `cold` calls are ignored, unless that is 0. */
void call_order_top_down(const struct context_trie *trie, uint64_t cold, u64_vector *order);
