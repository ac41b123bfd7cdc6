/* Stacks merged into the tree that a flame graph shows, for one profile or for a profile and its base. */
#pragma once

#include "views/stacks/stack_table.h"

enum frame_kind {
    FRAME_PLAIN,
    FRAME_INLINED,
    FRAME_KERNEL,
    FRAME_GROUP, /* not code: the root, a process, an event, or the broken stacks */
};

struct flame_label {
    uint64_t name_number, kind; /* an enum frame_kind */
    const char *name;
};

enum flame_side {
    FLAME_SHOWN,
    FLAME_BASE,
};

struct flame_node {
    fine_weight total[2], self[2]; /* by enum flame_side */
    uint32_t parent, label, depth;
    uint32_t recent_child; /* a shortcut while stacks are added */
};

struct flame_edge {
    uint64_t parent, label;
    uint32_t child;
};

/* Set the first three, and leave the rest zero. */
struct flame_graph {
    bool is_reversed; /* stacks are merged from their leaves */
    bool
        merges_kinds; /* frames of one name in a recording or a differential are one, be they inlined or the kernel's */
    bool has_base;
    VECTOR(struct flame_node) nodes; /* once finished: the root, and after each node its children in order of name */
    MAP(struct flame_label) labels;
    MAP(struct flame_edge) edges;
    struct interner names;
};

/* Adds the table's weighed stacks, each under its process's name. */
void flame_graph_add(struct flame_graph *graph, const struct stack_table *table, const struct weighing *weighing,
                     enum flame_side side);
/* Sorts the nodes, and scales the base to the same total. */
void flame_graph_finish(struct flame_graph *graph);
/* Warns if a finished graph and its base cannot be compared. The measures are those of weighing_measure(). */
void flame_graph_judge_base(const struct flame_graph *graph, const char *base_measure, const char *measure,
                            struct warnings *warnings);
void flame_graph_deinit(struct flame_graph *graph);

static inline const struct flame_label *flame_graph_label(const struct flame_graph *graph,
                                                          const struct flame_node *node)
{
    return &graph->labels.items[node->label];
}

struct weight_text {
    char text[64];
};

/* Exact, as in "1234.5" or, if grouped, "1,234.5". */
struct weight_text text_of_weight(fine_weight weight, bool grouped);
