/*
 * The count to give each line, so that a GCC without discriminators arrives at the right counts for its blocks.
 *
 * It gives a block the largest count of its lines. It then raises counts to fit their neighbours', and never lowers
 * one. So too high a count makes a branch look taken every time, and inflates all that follows, while too low a count
 * is mostly repaired. Instructions count too high where they were hoisted out of a branch or merged with the other
 * arm's, so lines are counted where their statements begin. And a line that lies in several blocks, such as `if (a &&
 * b)` or `if (a) b();`, gets the count of its lesser part, if another line shows that of the whole.
 */
#pragma once

#include "convert/flow/flow_graph.h"

struct gcc_line {
    const struct source_frame *frame;
    uint32_t line;
    uint64_t count, whole; /* they differ if the former is of a lesser part */
};
typedef VECTOR(struct gcc_line) gcc_lines;

/* Appends the lines on which statements begin. The graph needs its blocks, and counts on its edges. */
void gcc_count_statements(const struct flow_graph *graph, gcc_lines *lines);
