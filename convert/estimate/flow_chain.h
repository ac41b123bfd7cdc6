/*
 * Code as a Markov chain with calls. More traces start in some code than end there, and fewer in other code, though
 * every run that enters it also leaves. Continuing each trace by the branch probabilities, for a random length whose
 * mean is the horizon, evens that out. Counts that conserve flow already stay as they are.
 */
#pragma once

#include "base/vector.h"

/* Straight-line code, up to a branch or a call. */
struct chain_node {
    uint32_t first_link, end_link;
    uint32_t function; /* a jump to another one is a tail call */
    bool is_entry;
    bool is_call;        /* its links lead to its callees, and their returns to the next node */
    bool never_returns;  /* whatever its callees seem to do */
    bool returns_freely; /* as setjmp does, so that calls say nothing of returns */
    double cost;         /* in instructions */
    double observed;     /* executions */
    double due;          /* the same, raised to stand for all the time that was spent here */
    double arrivals;     /* those that no link explains, such as calls from other binaries */
    /* The chances that its function, or for a call its callee, is left at once: by a return, or never to return. */
    double returns, escapes;
    double returned; /* from a call: as observed, and then as solved */

    double flow; /* the result */
};

/* A node's chances may add up to less than 1, where it is not known what follows. */
struct chain_link {
    uint32_t from, to;
    double chance;
};

/* All zeros is empty. */
struct flow_chain {
    VECTOR(struct chain_node) nodes; /* a call that is the last one never returns */
    VECTOR(struct chain_link) links; /* sorted by from */
    size_t function_count;
};

/* The work is at most linear in the chain's size. Where that is too little, the horizon is in effect shorter. */
void flow_chain_solve(struct flow_chain *chain, double horizon);
/* Sets the flows that a horizon of 0 would give. */
void flow_chain_keep(struct flow_chain *chain);
void flow_chain_deinit(struct flow_chain *chain);
