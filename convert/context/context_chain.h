/* Puts contexts together frame by frame, and folds their recursion. */
#pragma once

#include "profile/profile.h"

struct known_frame {
    uint64_t name, location;
};

struct known_call {
    uint64_t call, unused_key;
    size_t start, end; /* in `remembered` */
};

/* Set `profile`; the rest starts as zeros. */
struct context_chain {
    struct profile *profile;
    u64_vector frames; /* numbers in `known`, outermost first */
    MAP(struct known_frame) known;
    MAP(struct known_call) calls;
    u64_vector remembered;
    VECTOR(struct context_frame) spelled;
};

void context_chain_push(struct context_chain *chain, const char *caller, struct location at);
/* The context starts after this point. */
void context_chain_cut(struct context_chain *chain);
/* Deep stacks name the same few calls again and again. Pushes a call's frames, if they were remembered. */
bool context_chain_recall(struct context_chain *chain, uint64_t call);
/* The frames from number `first` on are those of this call. */
void context_chain_remember(struct context_chain *chain, uint64_t call, size_t first);
/* The profile of `name` under the frames, folded. The next context starts empty. */
struct function_profile *context_chain_end(struct context_chain *chain, const char *name);
void context_chain_deinit(struct context_chain *chain);

/* The context that calls this one, which must have callers; and one that this one calls. */
struct function_profile *context_caller(struct profile *profile, const struct function_profile *callee);
struct function_profile *context_callee(struct profile *profile, const struct function_profile *caller,
                                        struct location at, const char *name);

/* Keeps one of each run of equal sequences, shortest sequences first: a b b c b c d becomes a b c d. */
void fold_recursion(u64_vector *frames);
