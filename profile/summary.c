#include "profile/summary.h"

static const uint64_t cutoff_millionths[SUMMARY_CUTOFFS] = {
    10000,  100000, 200000, 300000, 400000, 500000, 600000, 700000,
    800000, 900000, 950000, 990000, 999000, 999900, 999990, 999999,
};

struct count_group {
    uint64_t count, unused_key, size;
};

typedef MAP(struct count_group) count_groups;

static void add_lines(struct summary *summary, count_groups *groups, const struct function_profile *function)
{
    VECTOR_EACH(line, &function->lines) {
        summary->total = add_saturating(summary->total, line->count);
        summary->most_count = MAX_OF(summary->most_count, line->count);
        summary->counts++;
        MAP_PUT(groups, line->count, 0)->size++;
    }
    VECTOR_EACH(call, &function->inlined)
        if (!(call->callee->attributes & ATTRIBUTE_ALSO_IN_BASE))
            add_lines(summary, groups, call->callee);
}

static void find_cutoffs(struct summary *summary, const count_groups *ascending)
{
    struct summary_cutoff reached = {0};
    uint64_t sum = 0;
    size_t left = ascending->count;
    for (size_t i = 0; i < SUMMARY_CUTOFFS; i++) {
        reached.millionths = cutoff_millionths[i];
        uint64_t wanted = (uint64_t)((__uint128_t)summary->total * reached.millionths / 1000000);
        while (sum < wanted && left) {
            const struct count_group *group = &ascending->items[--left];
            sum = add_saturating(sum, multiply_saturating(group->count, group->size));
            reached.least_count = group->count;
            reached.counts += group->size;
        }
        summary->cutoffs[i] = reached;
    }
}

static struct summary summary_of_functions(const struct profile *profile)
{
    struct summary summary = {.functions = profile->functions.count};
    AUTO_MAP count_groups groups = {0};
    VECTOR_EACH(function, &profile->functions) {
        summary.most_head = MAX_OF(summary.most_head, (*function)->head);
        add_lines(&summary, &groups, *function);
    }
    MAP_SORT(&groups);
    find_cutoffs(&summary, &groups);
    return summary;
}

struct summary summary_of(const struct profile *profile)
{
    if (profile->contexts != CONTEXTS_FLAT)
        return summary_of_functions(profile);
    /* Counts that are spread over many contexts would lower the limit for hot. */
    CLEANUP(profile_deinit) struct profile merged = {0};
    VECTOR_EACH(function, &profile->functions)
        profile_add_function(&merged, profile_function(&merged, (*function)->name), *function, 1);
    return summary_of_functions(&merged);
}

uint64_t summary_count_at(const struct summary *summary, uint64_t millionths)
{
    size_t i = 0;
    while (i + 1 < SUMMARY_CUTOFFS && summary->cutoffs[i].millionths < millionths)
        i++;
    return summary->cutoffs[i].least_count;
}
