/*
 * The hot code as a compiler will see it, before stubs came between its calls and equal functions were folded. It is a
 * view of the real graphs, and copies only those that it changes. Functions that have no code of their own in the
 * binary get made-up addresses, so that they can be told apart like any others.
 */
#pragma once

#include "binary/code/probes.h"
#include "convert/flow/hot_code.h"

/* By the numbers of graphs. */
struct unfolded_twin {
    uint64_t shared;
    size_t graph;
    double share;
};

struct unlinked {
    struct hot_code hot;
    struct probes probes;
    const struct hot_code *real;
    key_set owned; /* the numbers of the graphs that have instructions, edges and branches of their own */
    VECTOR(struct source_function *) sources;
    key_set passed;                     /* the branches of stubs that some call has been led past */
    VECTOR(struct unfolded_twin) twins; /* sorted */
    struct arena arena;
};

void unlinked_init(struct unlinked *code, const struct hot_code *real, const struct probes *probes);
/* Makes the graph safe to change. */
struct flow_graph *unlinked_own(struct unlinked *code, size_t number);
/* Adds a copy of the graph at made-up addresses, as the code of `source`. Returns its number. Graphs then move. */
size_t unlinked_add(struct unlinked *code, const struct flow_graph *graph, const struct source_function *source);
void unlinked_deinit(struct unlinked *code);
