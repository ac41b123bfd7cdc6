/*
 * Walks each branch stack backwards from its call chain, undoing calls and returns, to learn under which callers every
 * range and branch ran. Code without debug info counts as outside the binary.
 */
#pragma once

#include "convert/select/subject.h"

/* Sites and stacks are numbered from 1. */
enum {
    SITE_OUTSIDE = 0,
    STACK_EMPTY = 0,
};

/* An instruction that a path names. */
struct unwound_site {
    uint64_t address, unused_key;
    const struct flow_graph *graph;
    const struct flow_instruction *instruction;
};

/* A stack of open calls: those of `outer`, and then the one at the site `call`. */
struct unwound_stack {
    uint64_t outer, call;
};

/* A range from one site to another, or a branch. */
struct unwound_count {
    uint64_t stack, sites, count;
};

/* All zeros is empty. */
struct unwound {
    MAP(struct unwound_site) sites;
    MAP(struct unwound_stack) stacks;
    MAP(struct unwound_count) ranges, branches; /* a branch ends inside; one from outside has the empty stack */
    struct context_losses losses;
};

void unwind_subject(struct unwound *unwound, const struct subject *subject, const struct conversion *conversion);
/* Replaces `calls` with the sites of a stack, outermost first. Those beyond a frame outside the binary are cut. */
void unwound_calls(const struct unwound *unwound, uint64_t stack, u64_vector *calls);
void unwound_deinit(struct unwound *unwound);

/* NULL for SITE_OUTSIDE. */
static inline const struct unwound_site *unwound_site(const struct unwound *unwound, uint64_t site)
{
    return site == SITE_OUTSIDE ? NULL : &unwound->sites.items[site - 1];
}

static inline uint64_t unwound_from(const struct unwound_count *count)
{
    return count->sites >> 32;
}

static inline uint64_t unwound_to(const struct unwound_count *count)
{
    return count->sites & UINT32_MAX;
}

/* The address at which a branch ends. */
static inline uint64_t unwound_target(const struct unwound *unwound, const struct unwound_count *branch)
{
    const struct unwound_site *to = unwound_site(unwound, unwound_to(branch));
    return to ? to->address : PLACE_OUTSIDE;
}

static inline bool unwound_is_call(const struct flow_instruction *instruction)
{
    return instruction->decoded.kind == INSTRUCTION_CALL || instruction->decoded.kind == INSTRUCTION_INDIRECT_CALL;
}
