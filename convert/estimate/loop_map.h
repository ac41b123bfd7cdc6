/* A function's edges by block, and its loops. Padding that nothing runs is left out. */
#pragma once

#include "convert/flow/flow_graph.h"

enum direction {
    FORWARD,
    BACKWARD,
    DIRECTIONS
};

#define NO_EDGE SIZE_MAX

struct edge_links {
    size_t next[DIRECTIONS]; /* of those that leave its source, and of those that reach its target */
    size_t arc;              /* in the block network */
    bool closes_loop;
};

/* One that is short and holds no other. */
struct small_loop {
    size_t head;
    u64_vector blocks;
};

struct block_links {
    size_t first[DIRECTIONS]; /* edges */
    size_t small_loop;        /* numbered from 1; 0 for none */
    bool starts_loop;
};

struct loop_map {
    const struct flow_graph *graph;
    struct block_links *blocks;
    struct edge_links *edges;
    VECTOR(struct small_loop) small_loops;
};

#define LOOP_MAP_EACH_EDGE(edge, map, direction, block)                                                                \
    for (size_t edge = (map)->blocks[block].first[direction]; (edge) != NO_EDGE;                                       \
         (edge) = (map)->edges[edge].next[direction])

/* The graph must have its blocks. */
void loop_map_init(struct loop_map *map, const struct flow_graph *graph);
void loop_map_deinit(struct loop_map *map);

static inline size_t loop_map_far_end(const struct loop_map *map, enum direction direction, size_t edge)
{
    return direction == FORWARD ? map->graph->edges.items[edge].to : map->graph->edges.items[edge].from;
}

/* NO_EDGE unless the block has just one in that direction. */
static inline size_t loop_map_only_edge(const struct loop_map *map, enum direction direction, size_t block)
{
    size_t edge = map->blocks[block].first[direction];
    return edge != NO_EDGE && map->edges[edge].next[direction] == NO_EDGE ? edge : NO_EDGE;
}

static inline bool loop_map_enters_loop(const struct loop_map *map, size_t edge)
{
    return map->blocks[map->graph->edges.items[edge].to].starts_loop && !map->edges[edge].closes_loop;
}

static inline size_t loop_map_length_of(const struct loop_map *map, size_t block)
{
    return map->graph->blocks.items[block].end - map->graph->blocks.items[block].first;
}

static inline uint64_t loop_map_samples_in(const struct loop_map *map, size_t block)
{
    return flow_graph_samples_in(map->graph, &map->graph->blocks.items[block]);
}
