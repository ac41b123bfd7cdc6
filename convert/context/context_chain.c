#include "convert/context/context_chain.h"

#include <string.h>

#define CUT UINT64_MAX

/* A repeat matches at `period` places in a row, and one of those is a multiple of it. */
static bool may_repeat(const u64_vector *frames, size_t period)
{
    for (size_t i = period; i < frames->count; i += period)
        if (frames->items[i] == frames->items[i - period])
            return true;
    return false;
}

void fold_recursion(u64_vector *frames)
{
    for (size_t period = 1; period <= frames->count / 2; period++) {
        if (!may_repeat(frames, period))
            continue;
        size_t kept = period, repeated = 0;
        for (size_t i = period; i < frames->count; i++) {
            repeated = frames->items[i] == frames->items[kept - period] ? repeated + 1 : 0;
            frames->items[kept++] = frames->items[i];
            if (repeated == period) {
                kept -= period;
                repeated = 0;
            }
        }
        frames->count = kept;
    }
}

void context_chain_push(struct context_chain *chain, const char *caller, struct location at)
{
    const char *name = interner_string(&chain->profile->names, caller);
    const struct known_frame *frame =
        MAP_PUT(&chain->known, (uintptr_t)name, (uint64_t)at.offset << 32 | at.discriminator);
    VECTOR_PUSH(&chain->frames, (uint64_t)(frame - chain->known.items));
}

void context_chain_cut(struct context_chain *chain)
{
    VECTOR_PUSH(&chain->frames, CUT);
}

bool context_chain_recall(struct context_chain *chain, uint64_t call)
{
    const struct known_call *known = MAP_FIND(&chain->calls, call, 0);
    if (!known)
        return false;
    for (size_t i = known->start; i < known->end; i++)
        VECTOR_PUSH(&chain->frames, chain->remembered.items[i]);
    return true;
}

void context_chain_remember(struct context_chain *chain, uint64_t call, size_t first)
{
    struct known_call *known = MAP_PUT(&chain->calls, call, 0);
    known->start = chain->remembered.count;
    for (size_t i = first; i < chain->frames.count; i++)
        VECTOR_PUSH(&chain->remembered, chain->frames.items[i]);
    known->end = chain->remembered.count;
}

static void apply_cuts(u64_vector *frames)
{
    size_t kept = 0;
    for (size_t i = 0; i < frames->count; i++) {
        if (frames->items[i] == CUT)
            kept = 0;
        else
            frames->items[kept++] = frames->items[i];
    }
    frames->count = kept;
}

struct function_profile *context_chain_end(struct context_chain *chain, const char *name)
{
    apply_cuts(&chain->frames);
    fold_recursion(&chain->frames);
    chain->spelled.count = 0;
    VECTOR_EACH(number, &chain->frames) {
        const struct known_frame *frame = &chain->known.items[*number];
        struct location at = {(uint32_t)(frame->location >> 32), (uint32_t)frame->location};
        VECTOR_PUSH(&chain->spelled, (struct context_frame){(const char *)frame->name, at});
    }
    chain->frames.count = 0;
    return profile_own_context(chain->profile, chain->spelled.items, chain->spelled.count, name);
}

void context_chain_deinit(struct context_chain *chain)
{
    VECTOR_DEINIT(&chain->frames);
    MAP_DEINIT(&chain->known);
    MAP_DEINIT(&chain->calls);
    VECTOR_DEINIT(&chain->remembered);
    VECTOR_DEINIT(&chain->spelled);
}

struct function_profile *context_caller(struct profile *profile, const struct function_profile *callee)
{
    size_t count = callee->caller_count - 1;
    return profile_own_context(profile, callee->callers, count, callee->callers[count].name);
}

struct function_profile *context_callee(struct profile *profile, const struct function_profile *caller,
                                        struct location at, const char *name)
{
    size_t count = caller->caller_count;
    AUTO_FREE struct context_frame *frames = memory_zeroed(count + 1, sizeof *frames);
    if (count)
        memcpy(frames, caller->callers, count * sizeof *frames);
    frames[count] = (struct context_frame){caller->name, at};
    return profile_own_context(profile, frames, count + 1, name);
}
