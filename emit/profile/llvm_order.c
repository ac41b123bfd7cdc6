#include "emit/profile/llvm_order.h"

#include <string.h>

static struct context_frame frame_of(const struct function_profile *function, size_t depth)
{
    return depth < function->caller_count ? function->callers[depth] : (struct context_frame){.name = function->name};
}

static int compare_contexts(const void *left, const void *right)
{
    const struct function_profile *a = *(const struct function_profile *const *)left;
    const struct function_profile *b = *(const struct function_profile *const *)right;
    for (size_t depth = 0; depth <= MIN_OF(a->caller_count, b->caller_count); depth++) {
        struct context_frame x = frame_of(a, depth), y = frame_of(b, depth);
        if (x.name != y.name)
            return strcmp(x.name, y.name);
        ORDER_BY(x.at.offset, y.at.offset);
        ORDER_BY(x.at.discriminator, y.at.discriminator);
    }
    return compare_u64(a->caller_count, b->caller_count);
}

static int compare_functions(const void *left, const void *right)
{
    const struct function_profile *a = *(const struct function_profile *const *)left;
    const struct function_profile *b = *(const struct function_profile *const *)right;
    return a->total != b->total ? compare_u64(b->total, a->total) : compare_contexts(left, right);
}

static int compare_targets(const void *left, const void *right)
{
    const struct call_target *a = left, *b = right;
    return a->count != b->count ? compare_u64(b->count, a->count) : strcmp(a->name, b->name);
}

void llvm_order_functions(const struct profile *profile, function_list *functions)
{
    VECTOR_APPEND(functions, &profile->functions);
    VECTOR_SORT(functions, compare_functions);
}

void llvm_order_contexts(const struct profile *profile, function_list *functions)
{
    VECTOR_APPEND(functions, &profile->functions);
    VECTOR_SORT(functions, compare_contexts);
}

void llvm_order_targets(const struct profile_line *line, target_list *targets)
{
    targets->count = 0;
    VECTOR_APPEND(targets, &line->targets);
    if (targets->count > 1)
        VECTOR_SORT(targets, compare_targets);
}
