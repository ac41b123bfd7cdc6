/* Ranges and calls, by the callers that they ran under. Code without debug info counts as outside the binary. */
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

struct site_branch {
    uint32_t from, to;
};

/* A stack of open calls: those of `outer`, and then the one at the site `call`. */
struct unwound_stack {
    uint64_t outer, call;
};

/* A range from one site to another, or a branch. */
struct unwound_count {
    uint64_t stack, sites, count;
};

typedef MAP(struct unwound_count) unwound_counts;

/* All zeros is empty. */
struct unwound {
    MAP(struct unwound_site) sites;
    MAP(struct unwound_stack) stacks;
    unwound_counts ranges;
    unwound_counts branches; /* calls and tail calls that end inside; from outside, with the empty stack */
    unwound_counts entries;  /* the same by the callee's stack; only with cuts */
    bool has_cuts;
    bool has_gains; /* each instruction's `gain` still applies to the ranges */
    struct context_losses losses;
};

/* Finds or adds. */
uint32_t unwound_number(struct unwound *unwound, const struct flow_graph *graph,
                        const struct flow_instruction *instruction);
/* The call that returns to a site, or SITE_OUTSIDE. */
uint32_t unwound_call_before(struct unwound *unwound, uint32_t site);
bool unwound_is_return(struct unwound *unwound, struct site_branch branch);
/* Whether code can run from one site to the other without a taken branch. It can if both are outside. */
bool unwound_runs_straight(const struct unwound *unwound, uint32_t first, uint32_t last);
/* The count times a factor, and at least 1. */
uint64_t unwound_scale(const struct unwound *unwound, const struct unwound_count *counted, double factor);
/* How often an instruction of the range ran. */
uint64_t unwound_executions(const struct unwound *unwound, const struct unwound_count *range,
                            const struct flow_instruction *instruction);
/* Replaces `calls` with the sites of a stack, outermost first. */
void unwound_calls(const struct unwound *unwound, uint64_t stack, u64_vector *calls);
void unwound_deinit(struct unwound *unwound);

/* NULL for SITE_OUTSIDE. */
static inline const struct unwound_site *unwound_site(const struct unwound *unwound, uint64_t site)
{
    return site == SITE_OUTSIDE ? NULL : &unwound->sites.items[site - 1];
}

static inline const struct flow_graph *unwound_graph(const struct unwound *unwound, uint64_t site)
{
    return site == SITE_OUTSIDE ? NULL : unwound->sites.items[site - 1].graph;
}

static inline uint64_t unwound_pair(uint32_t from, uint32_t to)
{
    return (uint64_t)from << 32 | to;
}

static inline uint32_t unwound_from(const struct unwound_count *count)
{
    return (uint32_t)(count->sites >> 32);
}

static inline uint32_t unwound_to(const struct unwound_count *count)
{
    return (uint32_t)count->sites;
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
