#include "convert/estimate/loop_map.h"

#include "convert/estimate/block_network.h"
#include "convert/flow/block_walk.h"

enum {
    LONGEST_SMALL_LOOP = 64 /* instructions */
};

static void link_edges(struct loop_map *map)
{
    const struct flow_graph *graph = map->graph;
    CLEANUP(block_walk_deinit) struct block_walk walk;
    block_walk_init(&walk, graph);
    for (size_t block = 0; block < graph->blocks.count; block++)
        map->blocks[block] = (struct block_links){.first = {NO_EDGE, NO_EDGE}};
    size_t arc = graph->blocks.count + 1;
    for (size_t edge = 0; edge < graph->edges.count; edge++) {
        if (block_is_filler(graph, graph->edges.items[edge].from))
            continue;
        struct block_links *from = &map->blocks[graph->edges.items[edge].from];
        struct block_links *to = &map->blocks[graph->edges.items[edge].to];
        map->edges[edge] =
            (struct edge_links){{from->first[FORWARD], to->first[BACKWARD]}, arc++, walk.closes_loop[edge]};
        from->first[FORWARD] = to->first[BACKWARD] = edge;
        to->starts_loop |= walk.closes_loop[edge];
    }
}

/* Walks back from the edges that close it. Its blocks get the number, even if it then turns out not to be small. */
static bool gather_small_loop(struct loop_map *map, struct small_loop *loop, size_t number)
{
    VECTOR_PUSH(&loop->blocks, loop->head);
    map->blocks[loop->head].small_loop = number;
    size_t length = 0;
    for (size_t i = 0; i < loop->blocks.count; i++) {
        size_t block = loop->blocks.items[i];
        length += loop_map_length_of(map, block);
        LOOP_MAP_EACH_EDGE(edge, map, BACKWARD, block)
        {
            size_t from = loop_map_far_end(map, BACKWARD, edge);
            if (map->blocks[from].small_loop == number || (block == loop->head && !map->edges[edge].closes_loop))
                continue;
            if (map->blocks[from].small_loop || map->blocks[from].starts_loop)
                return false;
            VECTOR_PUSH(&loop->blocks, from);
            map->blocks[from].small_loop = number;
        }
        if (length > LONGEST_SMALL_LOOP)
            return false;
    }
    return true;
}

void loop_map_init(struct loop_map *map, const struct flow_graph *graph)
{
    *map = (struct loop_map){.graph = graph,
                             .blocks = memory_zeroed(graph->blocks.count, sizeof *map->blocks),
                             .edges = memory_zeroed(graph->edges.count, sizeof *map->edges)};
    link_edges(map);
    for (size_t head = 0; head < graph->blocks.count; head++) {
        if (!map->blocks[head].starts_loop)
            continue;
        struct small_loop loop = {.head = head};
        if (gather_small_loop(map, &loop, map->small_loops.count + 1)) {
            VECTOR_PUSH(&map->small_loops, loop);
            continue;
        }
        VECTOR_EACH(block, &loop.blocks)
            map->blocks[*block].small_loop = 0;
        u64_vector_deinit(&loop.blocks);
    }
}

void loop_map_deinit(struct loop_map *map)
{
    VECTOR_EACH(loop, &map->small_loops)
        u64_vector_deinit(&loop->blocks);
    VECTOR_DEINIT(&map->small_loops);
    free(map->blocks);
    free(map->edges);
}
