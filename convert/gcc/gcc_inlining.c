#include "convert/gcc/gcc_inlining.h"

#include <string.h>

/* Sizes are in instructions. The benchmark's tuning programs gained nothing from larger ones. */
enum {
    MOST_CALLEE_SIZE = 200,
    MOST_GROWTH = 2000,
    MOST_CHAIN = 64, /* of calls that are followed from one body */
};

/* Of all the counts of a binary's lines. */
static const double LEAST_HOT_SHARE = 3e-4;

uint64_t gcc_inlined_entries(const struct function_profile *function)
{
    return function->lines.count ? function->lines.items[0].count : 0;
}

void gcc_count_inlined_calls(struct function_profile *function)
{
    VECTOR_EACH(call, &function->inlined) {
        gcc_count_inlined_calls(call->callee);
        struct profile_line *line = profile_line(function, call->at);
        line->count = line->count ? line->count : gcc_inlined_entries(call->callee);
    }
}

static void discount_entries(struct gcc_body *part, const struct gcc_call *call)
{
    if (!part->function || !part->is_part || strcmp(part->function->name, call->caller->name) != 0)
        return;
    VECTOR_EACH(line, &part->function->lines)
        if (line->at.offset == call->at.offset && line->at.discriminator == call->at.discriminator)
            line->count -= MIN_OF(line->count, call->count);
}

void gcc_discount_part_entries(struct gcc_body *bodies, size_t count)
{
    for (size_t i = 0; i < count; i++)
        VECTOR_EACH(call, &bodies[i].calls)
            discount_entries(&bodies[call->callee], call);
}

static int hottest_first(const void *left, const void *right)
{
    const struct gcc_call *a = left, *b = right;
    ORDER_BY(b->count, a->count);
    ORDER_BY(a->callee, b->callee);
    return a->depth != b->depth ? compare_u64(a->depth, b->depth) : compare_u64(a->at.offset, b->at.offset);
}

/* A split-off part goes back into an inlined copy of its function. At the top the two are summed anyway. */
static bool can_nest(const struct gcc_body *body, const struct gcc_call *call, const struct gcc_body *callee)
{
    if (!callee->function || callee->size > MOST_CALLEE_SIZE)
        return false;
    bool is_own = strcmp(callee->function->name, call->caller->name) == 0;
    return callee->is_part ? is_own && call->caller != body->function : !is_own;
}

static void nest(struct gcc_body *body, const struct gcc_call *call, const struct gcc_body *callee)
{
    const struct function_profile *counts = callee->function;
    struct function_profile *place =
        callee->is_part ? call->caller : profile_inlined(&body->counts, call->caller, call->at, counts->name);
    profile_add_function(&body->counts, place, counts, share_of(call->count, MAX_OF(counts->head, call->count)));
    place->head = 0;
    body->size += callee->size;
    body->depth = MAX_OF(body->depth, call->depth + 1 + callee->depth);
}

/* Callees go first, so that what they take in counts toward their size. */
static void preinline_into(struct gcc_body *bodies, struct gcc_body *body, double least_count, size_t chain)
{
    body->is_visited = true;
    size_t most_size = body->size + MOST_GROWTH;
    VECTOR_SORT(&body->calls, hottest_first);
    VECTOR_EACH(call, &body->calls) {
        struct gcc_body *callee = &bodies[call->callee];
        if ((double)call->count < least_count || !can_nest(body, call, callee))
            continue;
        if (!callee->is_visited && chain < MOST_CHAIN)
            preinline_into(bodies, callee, least_count, chain + 1);
        if (callee->is_finished && can_nest(body, call, callee) && body->size + callee->size <= most_size &&
            call->depth + callee->depth + 1 < PROFILE_MOST_INLINE_DEPTH)
            nest(body, call, callee);
    }
    body->is_finished = true;
}

void gcc_preinline(struct gcc_body *bodies, size_t count)
{
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += bodies[i].function ? (double)bodies[i].function->total : 0;
    for (size_t i = 0; i < count; i++)
        if (bodies[i].function && !bodies[i].is_visited)
            preinline_into(bodies, &bodies[i], total * LEAST_HOT_SHARE, 0);
}
