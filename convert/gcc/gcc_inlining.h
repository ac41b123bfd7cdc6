/*
 * What GCC needs to know about inlining. It applies a profile after early inlining, and there it inlines any call that
 * has counts nested in the profile, whatever the callee's size. Code for which it finds no count is cold to it.
 */
#pragma once

#include "profile/profile.h"

/* A direct call that the profiled build did not inline. */
struct gcc_call {
    struct function_profile *caller; /* the body's function, or one inlined into it */
    struct location at;
    size_t depth;  /* of the caller in its body */
    size_t callee; /* the number of its body */
    uint64_t count;
};

/* The counts of one compiled copy of a function. */
struct gcc_body {
    struct profile counts;
    struct function_profile *function; /* in `counts`; NULL if the copy is left out */
    size_t size;                       /* in instructions */
    size_t depth;                      /* of what is inlined into it */
    uint32_t derived_at;               /* its first line, if GCC will look for it under the name of another */
    bool is_part;                      /* it is entered from the middle of its function */
    bool is_visited, is_finished;      /* by gcc_preinline() */
    VECTOR(struct gcc_call) calls;
};

/* A guess at how often an inlined function was entered: the count of its first line, once its calls have theirs. */
uint64_t gcc_inlined_entries(const struct function_profile *function);
/* Gives the line of each inlined call a count, for a build that does not inline it as early. */
void gcc_count_inlined_calls(struct function_profile *function);
/* The call of a split-off part stands on a line of that part, which would count twice once the two are summed. */
void gcc_discount_part_entries(struct gcc_body *bodies, size_t count);
/* Nests each small callee's counts at its hot calls, in proportion. Callees keep their own counts too. */
void gcc_preinline(struct gcc_body *bodies, size_t count);
