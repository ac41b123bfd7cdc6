/*
 * A `for` or `while` tests its condition once more than it runs its body. The compiler moves that test to the bottom
 * and often drops the first one, so the line's count says that the loop never ends. Flow inference then leaves the loop
 * by some other path, and makes cold code of all that follows it.
 */
#pragma once

#include "convert/flow/block_walk.h"

/* A conditional branch that closes a loop. */
struct loop_test {
    size_t instruction, header; /* the latter is a block */
    uint64_t rounds, exits;     /* how often the body began, and how often this branch ended the loop */
};

typedef VECTOR(struct loop_test) loop_tests;

/* Fills an empty list. The graph needs its blocks, and counts on its edges. */
void rotated_loops_find(const struct flow_graph *graph, const struct block_walk *walk, loop_tests *tests);
