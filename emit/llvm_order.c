#include "emit/llvm_order.h"

#include <string.h>

static int compare_functions(const void *left, const void *right)
{
    const struct function_profile *a = *(const struct function_profile *const *)left;
    const struct function_profile *b = *(const struct function_profile *const *)right;
    return a->total != b->total ? compare_u64(b->total, a->total) : strcmp(a->name, b->name);
}

static int compare_targets(const void *left, const void *right)
{
    const struct call_target *a = left, *b = right;
    return a->count != b->count ? compare_u64(b->count, a->count) : strcmp(a->name, b->name);
}

void llvm_order_functions(const struct profile *profile, function_list *functions)
{
    functions->count = 0;
    VECTOR_EACH(function, &profile->functions)
        VECTOR_PUSH(functions, *function);
    VECTOR_SORT(functions, compare_functions);
}

void llvm_order_targets(const struct profile_line *line, target_list *targets)
{
    targets->count = 0;
    VECTOR_EACH(target, &line->targets)
        VECTOR_PUSH(targets, *target);
    if (targets->count > 1)
        VECTOR_SORT(targets, compare_targets);
}
