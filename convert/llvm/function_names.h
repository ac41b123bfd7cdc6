/* How functions are named in a profile, by the rules of llvm-profgen. */
#pragma once

#include "convert/flow/hot_code.h"

/* Without what LLVM adds after it has read the profile: by ThinLTO, partial inlining or splitting a coroutine. To be
 * freed. */
char *function_name_canonical(const char *name);
bool function_name_is_coroutine_part(const char *symbol);
/* Unrelated functions share these names, so their counts would mislead. */
bool function_name_is_ambiguous(const char *name);
/* The parts of a coroutine count as that function, but resuming it is not a call of that function. */
bool function_is_entered_by_calls(const struct hot_code *hot, const struct flow_graph *graph);
/* The canonical name, to be freed, of the function that a branch to this address calls. NULL if it calls none. */
char *function_name_called_at(const struct hot_code *hot, uint64_t address);
