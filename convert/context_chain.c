#include "convert/context_chain.h"

#include <string.h>

void fold_recursion(u64_vector *frames)
{
    for (size_t period = 1; period <= frames->count / 2; period++) {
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

struct function_profile *context_chain_end(struct context_chain *chain, const char *name)
{
    fold_recursion(&chain->frames);
    chain->spelled.count = 0;
    VECTOR_EACH(number, &chain->frames) {
        const struct known_frame *frame = &chain->known.items[*number];
        struct location at = {(uint32_t)(frame->location >> 32), (uint32_t)frame->location};
        VECTOR_PUSH(&chain->spelled, (struct context_frame){(const char *)frame->name, at});
    }
    return profile_context(chain->profile, chain->spelled.items, chain->spelled.count, name);
}

void context_chain_deinit(struct context_chain *chain)
{
    VECTOR_DEINIT(&chain->frames);
    MAP_DEINIT(&chain->known);
    VECTOR_DEINIT(&chain->spelled);
}

struct function_profile *context_caller(struct profile *profile, const struct function_profile *callee)
{
    size_t count = callee->caller_count - 1;
    return profile_context(profile, callee->callers, count, callee->callers[count].name);
}

struct function_profile *context_callee(struct profile *profile, const struct function_profile *caller,
                                        struct location at, const char *name)
{
    size_t count = caller->caller_count;
    AUTO_FREE struct context_frame *frames = memory_zeroed(count + 1, sizeof *frames);
    if (count)
        memcpy(frames, caller->callers, count * sizeof *frames);
    frames[count] = (struct context_frame){caller->name, at};
    return profile_context(profile, frames, count + 1, name);
}
