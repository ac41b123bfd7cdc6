/* The order in which LLVM's writers list things: by count, largest first, then by name. */
#pragma once

#include "profile/profile.h"

typedef VECTOR(const struct function_profile *) function_list;
typedef VECTOR(struct call_target) target_list;

/* These two fill an empty list. */
void llvm_order_functions(const struct profile *profile, function_list *functions);
/* By frames alone, outermost first, so that a context's callees follow it. */
void llvm_order_contexts(const struct profile *profile, function_list *functions);
/* Replaces the list's content. */
void llvm_order_targets(const struct profile_line *line, target_list *targets);
