#include "convert/estimate/blind_spots.h"

/* In instructions. */
enum {
    RIM_LENGTH = 8,
    SHADOW_LENGTH = 48,
};

static const double LEAST_LOOP_SAMPLES = 8, LEAST_STALL_SAMPLES = 20;
/* Of the samples in a shadow, the stalls must have this share. */
static const double LEAST_STALL_SHARE = 0.7;

struct finder {
    const struct loop_map *map;
    double sample_weight;
    struct blind_spot *spots;
    size_t *reached_from; /* for each block: 1 more than the last block whose shadow was followed there */
};

/* Follows the edges that leave the small loop at this block, as far as there is only one way on. */
static void add_to_rim(u64_vector *rim, const struct loop_map *map, enum direction direction, size_t from)
{
    LOOP_MAP_EACH_EDGE(first, map, direction, from)
    for (size_t edge = first, length = 0; edge != NO_EDGE && length < RIM_LENGTH;) {
        size_t block = loop_map_far_end(map, direction, edge);
        if (map->blocks[block].small_loop)
            break;
        VECTOR_PUSH(rim, block);
        length += loop_map_length_of(map, block);
        edge = loop_map_only_edge(map, direction, block);
    }
}

static double samples_in(const struct finder *finder, const u64_vector *blocks)
{
    double samples = 0;
    VECTOR_EACH(block, blocks)
        samples += (double)loop_map_samples_in(finder->map, *block);
    return samples / finder->sample_weight;
}

/* Exits from the middle of a loop are left out, as they are mostly rare. */
static void find_rim(const struct finder *finder, const struct small_loop *loop)
{
    const struct loop_map *map = finder->map;
    CLEANUP(u64_vector_deinit) u64_vector rim = {0};
    add_to_rim(&rim, map, BACKWARD, loop->head);
    size_t before = rim.count;
    add_to_rim(&rim, map, FORWARD, loop->head);
    LOOP_MAP_EACH_EDGE(edge, map, BACKWARD, loop->head)
    if (map->edges[edge].closes_loop)
        add_to_rim(&rim, map, FORWARD, loop_map_far_end(map, BACKWARD, edge));
    if (samples_in(finder, &loop->blocks) < LEAST_LOOP_SAMPLES)
        return;
    bool is_seen = samples_in(finder, &rim) > 0;
    for (size_t i = 0; i < rim.count; i++) {
        struct blind_spot *spot = &finder->spots[rim.items[i]];
        spot->borders_loop = map->blocks[loop->head].small_loop;
        spot->leads_to_loop |= i < before;
        spot->is_rim |= is_seen;
    }
}

static double stall_samples_in(const struct finder *finder, size_t block)
{
    const struct flow_graph *graph = finder->map->graph;
    double sum = 0;
    for (size_t i = graph->blocks.items[block].first; i < graph->blocks.items[block].end; i++) {
        const struct flow_instruction *each = &graph->instructions.items[i];
        bool is_slow = each->decoded.work == WORK_LOAD || each->decoded.work == WORK_DIVIDE;
        if (!is_slow || each->decoded.kind != INSTRUCTION_PLAIN || !flow_graph_next_is_adjacent(graph, i))
            continue;
        double samples = (double)samples_caused_by(each) / finder->sample_weight;
        sum += samples >= LEAST_STALL_SAMPLES ? samples : 0;
    }
    return sum;
}

static void find_shadow(const struct finder *finder, size_t source)
{
    CLEANUP(u64_vector_deinit) u64_vector blocks = {0};
    CLEANUP(u64_vector_deinit) u64_vector distances = {0}; /* from the source's end to each block's */
    VECTOR_PUSH(&blocks, source);
    VECTOR_PUSH(&distances, 0);
    finder->reached_from[source] = source + 1;
    double stalled = 0;
    for (size_t i = 0; i < blocks.count; i++) {
        uint64_t distance = distances.items[i];
        stalled += stall_samples_in(finder, blocks.items[i]);
        LOOP_MAP_EACH_EDGE(edge, finder->map, FORWARD, blocks.items[i])
        {
            size_t next = loop_map_far_end(finder->map, FORWARD, edge);
            if (distance >= SHADOW_LENGTH || finder->reached_from[next] == source + 1)
                continue;
            finder->reached_from[next] = source + 1;
            VECTOR_PUSH(&blocks, next);
            VECTOR_PUSH(&distances, distance + loop_map_length_of(finder->map, next));
        }
    }
    if (stalled >= LEAST_STALL_SHARE * samples_in(finder, &blocks))
        VECTOR_EACH(block, &blocks)
            finder->spots[*block].is_shadowed = true;
}

struct blind_spot *blind_spots_find(const struct loop_map *map, double sample_weight)
{
    size_t count = map->graph->blocks.count;
    AUTO_FREE size_t *reached_from = memory_zeroed(count, sizeof *reached_from);
    struct finder finder = {map, sample_weight, memory_zeroed(count, sizeof *finder.spots), reached_from};
    VECTOR_EACH(loop, &map->small_loops)
        find_rim(&finder, loop);
    for (size_t block = 0; block < count; block++)
        if (stall_samples_in(&finder, block) > 0)
            find_shadow(&finder, block);
    return finder.spots;
}
