/* Puts contexts together frame by frame, and folds their recursion. */
#pragma once

#include "convert/profile.h"

struct known_frame {
    uint64_t name, location;
};

/* Set `profile`; the rest starts as zeros. */
struct context_chain {
    struct profile *profile;
    u64_vector frames; /* numbers in `known`, outermost first; the caller may shorten it */
    MAP(struct known_frame) known;
    VECTOR(struct context_frame) spelled;
};

void context_chain_push(struct context_chain *chain, const char *caller, struct location at);
/* The profile of `name` under the frames, which it folds. */
struct function_profile *context_chain_end(struct context_chain *chain, const char *name);
void context_chain_deinit(struct context_chain *chain);

/* The context that calls this one, which must have callers; and one that this one calls. */
struct function_profile *context_caller(struct profile *profile, const struct function_profile *callee);
struct function_profile *context_callee(struct profile *profile, const struct function_profile *caller,
                                        struct location at, const char *name);

/* Keeps one of each run of equal sequences, shortest sequences first: a b b c b c d becomes a b c d. */
void fold_recursion(u64_vector *frames);
