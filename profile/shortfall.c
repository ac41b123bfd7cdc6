#include "profile/shortfall.h"

#include <math.h>

struct repair {
    struct shortfall *shortfall;
    MAP(struct name_amount) kept;
};

void shortfall_leave_out(struct shortfall *shortfall, const char *interned_name, uint64_t total)
{
    add_to_count(&MAP_PUT(&shortfall->left_out, (uintptr_t)interned_name, 0)->amount, total);
}

static uint64_t raise_count(uint64_t *count, double factor)
{
    uint64_t before = *count;
    profile_add_weighted(count, before, factor - 1);
    return *count - before;
}

uint64_t shortfall_raise_line(struct shortfall *shortfall, struct profile_line *line, double factor)
{
    VECTOR_EACH(target, &line->targets) {
        if (!raise_count(&target->count, factor))
            continue;
        struct name_amount *calls = MAP_PUT(&shortfall->calls, (uintptr_t)target->name, 0);
        calls->amount = MAX_OF(calls->amount, target->count);
    }
    return raise_count(&line->count, factor);
}

static double own_factor(const struct repair *repair, const char *name)
{
    const struct name_amount *kept = MAP_FIND(&repair->kept, (uintptr_t)name, 0);
    return kept ? share_of(MAP_PUT(&repair->shortfall->left_out, (uintptr_t)name, 0)->amount, kept->amount) : 0;
}

static uint64_t raise_tree(const struct repair *repair, struct function_profile *function, double factor)
{
    uint64_t before = function->total, inlined = 0;
    factor = fmax(factor, own_factor(repair, function->name));
    raise_count(&function->total, factor);
    raise_count(&function->head, factor);
    VECTOR_EACH(line, &function->lines)
        shortfall_raise_line(repair->shortfall, line, factor);
    bool has_grown = false;
    VECTOR_EACH(call, &function->inlined) {
        has_grown |= raise_tree(repair, call->callee, factor) > 0;
        add_to_count(&inlined, call->callee->total);
    }
    function->total = has_grown ? MAX_OF(function->total, inlined) : function->total;
    return function->total - before;
}

uint64_t shortfall_raise_function(struct shortfall *shortfall, struct function_profile *function, double factor)
{
    return raise_tree(&(struct repair){.shortfall = shortfall}, function, factor);
}

static void count_kept(struct repair *repair, const struct function_profile *function)
{
    if (MAP_FIND(&repair->shortfall->left_out, (uintptr_t)function->name, 0))
        add_to_count(&MAP_PUT(&repair->kept, (uintptr_t)function->name, 0)->amount, function->total);
    VECTOR_EACH(call, &function->inlined)
        count_kept(repair, call->callee);
}

void shortfall_make_up(struct shortfall *shortfall, struct profile *sum)
{
    struct repair repair = {.shortfall = shortfall};
    if (shortfall->left_out.count) {
        VECTOR_EACH(function, &sum->functions)
            count_kept(&repair, *function);
        VECTOR_EACH(function, &sum->functions)
            raise_tree(&repair, *function, 1);
    }
    MAP_DEINIT(&repair.kept);
    /* Raising a callee lists its own callees in turn. A flat context has only its share of the calls. */
    for (size_t i = 0; i < shortfall->calls.count && sum->contexts != CONTEXTS_FLAT; i++) {
        struct name_amount calls = shortfall->calls.items[i];
        struct function_profile *callee = profile_find(sum, (const char *)calls.name);
        if (callee && callee->head && callee->head < calls.amount)
            shortfall_raise_function(shortfall, callee, share_of(calls.amount, callee->head));
    }
    shortfall_deinit(shortfall);
}

void shortfall_deinit(struct shortfall *shortfall)
{
    MAP_DEINIT(&shortfall->left_out);
    MAP_DEINIT(&shortfall->calls);
}
