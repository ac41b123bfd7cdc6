#include "convert/context/call_order.h"

#include <string.h>

struct call_edge {
    uint64_t from, to, calls; /* the vertices are numbered in the order of their names */
    size_t rank;              /* among the edges of its cycle; breaks ties */
    bool is_in_tree;
};

struct vertex {
    const struct trie_function *function;
    size_t first_edge, next_edge, end_edge;
    size_t visit, lowest; /* from 1 */
    size_t component;     /* from 1, once it is complete */
    size_t group, incoming;
    bool is_ordered;
};

struct call_graph {
    struct vertex *vertices;
    MAP(struct call_edge) edges;
    u64_vector open; /* visited, and in no component yet */
    size_t visits, components;
    u64_vector bottom_up;
};

typedef VECTOR(struct call_edge *) edge_list;

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct vertex *)a)->function->name, ((const struct vertex *)b)->function->name);
}

static int compare_hottest_first(const void *left, const void *right)
{
    const struct call_edge *a = *(struct call_edge *const *)left, *b = *(struct call_edge *const *)right;
    return a->calls != b->calls ? compare_u64(b->calls, a->calls) : compare_u64(a->rank, b->rank);
}

/* Edges come from contexts alone. Call targets could contradict them, where recursion was compressed. */
static void graph_init(struct call_graph *graph, const struct context_trie *trie, uint64_t cold)
{
    size_t count = trie->functions.count;
    graph->vertices = memory_zeroed(count + 1, sizeof *graph->vertices);
    for (size_t i = 0; i < count; i++)
        graph->vertices[i].function = trie->functions.items[i];
    vector_sort(graph->vertices, count, sizeof *graph->vertices, compare_names);
    AUTO_FREE size_t *vertex_of = memory_zeroed(count + 1, sizeof *vertex_of);
    for (size_t i = 0; i < count; i++)
        vertex_of[graph->vertices[i].function->number] = graph->vertices[i].group = i;

    VECTOR_EACH(each, &trie->nodes) {
        const struct trie_node *node = *each, *caller = node->parent;
        if (!caller->function)
            continue;
        struct call_edge *edge =
            MAP_PUT(&graph->edges, vertex_of[caller->function->number], vertex_of[node->function->number]);
        if (node->samples && caller->samples)
            edge->calls = add_saturating(edge->calls, trie_node_calls(node));
    }
    for (size_t i = graph->edges.count; cold && i-- > 0;)
        if (graph->edges.items[i].calls <= cold)
            MAP_REMOVE(&graph->edges, graph->edges.items[i].from, graph->edges.items[i].to);
    MAP_SORT(&graph->edges);
    for (size_t i = 0; i < graph->edges.count; i++) {
        struct vertex *from = &graph->vertices[graph->edges.items[i].from];
        if (!from->end_edge)
            from->first_edge = from->next_edge = i;
        from->end_edge = i + 1;
    }
}

static size_t group_of(struct vertex *vertices, size_t member)
{
    while (vertices[member].group != member)
        member = vertices[member].group = vertices[vertices[member].group].group;
    return member;
}

/* Marks the hottest edges that connect the cycle's members without closing a loop, as in Kruskal's algorithm. */
static void choose_tree(struct call_graph *graph, const u64_vector *members, edge_list *edges)
{
    VECTOR_EACH(member, members) {
        const struct vertex *from = &graph->vertices[*member];
        for (size_t i = from->first_edge; i < from->end_edge; i++) {
            struct call_edge *edge = &graph->edges.items[i];
            edge->rank = edges->count;
            if (graph->vertices[edge->to].component == from->component)
                VECTOR_PUSH(edges, edge);
        }
    }
    VECTOR_SORT(edges, compare_hottest_first);
    VECTOR_EACH(edge, edges) {
        size_t from = group_of(graph->vertices, (*edge)->from), to = group_of(graph->vertices, (*edge)->to);
        if (from == to)
            continue;
        graph->vertices[to].group = from;
        graph->vertices[(*edge)->to].incoming++;
        (*edge)->is_in_tree = true;
    }
}

/* Reorders the members, callers first. */
static void order_cycle(struct call_graph *graph, u64_vector *members)
{
    AUTO_VECTOR edge_list edges = {0};
    choose_tree(graph, members, &edges);
    members->count = 0;
    VECTOR_EACH(edge, &edges) {
        struct vertex *from = &graph->vertices[(*edge)->from];
        if (!from->incoming && !from->is_ordered) {
            from->is_ordered = true;
            VECTOR_PUSH(members, (*edge)->from);
        }
    }
    for (size_t next = 0; next < members->count; next++) {
        const struct vertex *from = &graph->vertices[members->items[next]];
        for (size_t i = from->first_edge; i < from->end_edge; i++) {
            const struct call_edge *edge = &graph->edges.items[i];
            if (edge->is_in_tree && --graph->vertices[edge->to].incoming == 0)
                VECTOR_PUSH(members, edge->to);
        }
    }
}

static void close_component(struct call_graph *graph, uint64_t first)
{
    CLEANUP(u64_vector_deinit) u64_vector members = {0};
    graph->components++;
    while (!graph->vertices[first].component) {
        uint64_t member = graph->open.items[--graph->open.count];
        graph->vertices[member].component = graph->components;
        VECTOR_PUSH(&members, member);
    }
    if (members.count > 1)
        order_cycle(graph, &members);
    while (members.count)
        VECTOR_PUSH(&graph->bottom_up, members.items[--members.count]);
}

/* Tarjan's algorithm, without recursion: a chain of calls can be as long as the program has functions. */
static void find_components(struct call_graph *graph, uint64_t start)
{
    CLEANUP(u64_vector_deinit) u64_vector path = {0};
    VECTOR_PUSH(&path, start);
    while (path.count) {
        uint64_t number = *VECTOR_LAST(&path);
        struct vertex *vertex = &graph->vertices[number];
        if (!vertex->visit) {
            vertex->visit = vertex->lowest = ++graph->visits;
            VECTOR_PUSH(&graph->open, number);
        }
        if (vertex->next_edge == vertex->end_edge) {
            path.count--;
            if (vertex->lowest == vertex->visit)
                close_component(graph, number);
            continue;
        }
        uint64_t to = graph->edges.items[vertex->next_edge].to;
        const struct vertex *callee = &graph->vertices[to];
        if (!callee->visit) {
            VECTOR_PUSH(&path, to);
            continue;
        }
        if (!callee->component)
            vertex->lowest = MIN_OF(vertex->lowest, callee->lowest);
        vertex->next_edge++;
    }
}

void call_order_top_down(const struct context_trie *trie, uint64_t cold, u64_vector *order)
{
    struct call_graph graph = {0};
    graph_init(&graph, trie, cold);
    for (size_t i = 0; i < trie->functions.count; i++)
        if (!graph.vertices[i].visit)
            find_components(&graph, i);
    for (size_t i = graph.bottom_up.count; i-- > 0;)
        VECTOR_PUSH(order, graph.vertices[graph.bottom_up.items[i]].function->number);
    free(graph.vertices);
    MAP_DEINIT(&graph.edges);
    VECTOR_DEINIT(&graph.open);
    VECTOR_DEINIT(&graph.bottom_up);
}
