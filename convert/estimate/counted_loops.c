#include "convert/estimate/counted_loops.h"

enum {
    MOST_SETUP_BLOCKS = 4,
    MOST_TRIPS = 1 << 20,
};

struct reader {
    const struct loop_map *map;
    const struct binary *binary;
    struct decoder *decoder;
};

/* An unknown number, named by `symbol`, plus a known one. */
struct value {
    size_t symbol;
    uint64_t offset;
};

static struct counting_effect effect_at(const struct reader *reader, size_t instruction)
{
    uint64_t address = reader->map->graph->instructions.items[instruction].decoded.address;
    struct byte_span code = binary_code_at(reader->binary, address);
    return decoder_effect(reader->decoder, code.bytes, code.size, address);
}

/* Sets its edges, if there is one way in, one way round and one way out, and the last two start at one branch. */
static bool find_edges(const struct loop_map *map, struct counted_loop *counted)
{
    size_t head = counted->loop->head, ways_in = 0, ways_out = 0;
    counted->entering = counted->closing = NO_EDGE;
    LOOP_MAP_EACH_EDGE(edge, map, BACKWARD, head)
    {
        *(map->edges[edge].closes_loop ? &counted->closing : &counted->entering) = edge;
        ways_in++;
    }
    if (ways_in != 2 || counted->entering == NO_EDGE || counted->closing == NO_EDGE)
        return false;
    size_t latch = loop_map_far_end(map, BACKWARD, counted->closing);
    VECTOR_EACH(block, &counted->loop->blocks) {
        size_t ways_on = 0, inside = 0;
        LOOP_MAP_EACH_EDGE(edge, map, FORWARD, *block)
        {
            ways_on++;
            inside += map->blocks[loop_map_far_end(map, FORWARD, edge)].small_loop == map->blocks[head].small_loop;
        }
        bool branches = flow_graph_last_of(map->graph, *block)->kind == INSTRUCTION_CONDITIONAL;
        if (ways_on != (branches ? 2 : 1) || (inside < ways_on && *block != latch))
            return false;
        ways_out += ways_on - inside;
    }
    return ways_out == 1;
}

/* The comparison whose equality ends the loop. A step that sets the flags itself compares with 0. */
static bool find_test(const struct reader *reader, size_t closing, struct counting_effect *test)
{
    const struct flow_edge *edge = &reader->map->graph->edges.items[closing];
    const struct flow_block *latch = &reader->map->graph->blocks.items[edge->from];
    if (effect_at(reader, latch->end - 1).kind !=
        (edge->falls_through ? COUNTING_JUMP_IF_EQUAL : COUNTING_JUMP_IF_UNEQUAL))
        return false;
    uint32_t written_since = 0;
    for (size_t i = latch->end - 1; i-- > latch->first; written_since |= test->written) {
        *test = effect_at(reader, i);
        if (!test->sets_flags)
            continue;
        if (test->kind == COUNTING_ASSIGN)
            *test = (struct counting_effect){.kind = COUNTING_COMPARE, .subject = test->subject, .base = REGISTER_ZERO};
        return test->kind == COUNTING_COMPARE && !(written_since & (1U << test->subject | 1U << test->base));
    }
    return false;
}

/* What every trip adds to the register. The compiler would not keep a counter where a call destroys it. */
static bool find_step(const struct reader *reader, const struct counted_loop *counted, uint8_t number, uint64_t *step)
{
    size_t latch = loop_map_far_end(reader->map, BACKWARD, counted->closing);
    *step = 0;
    VECTOR_EACH(block, &counted->loop->blocks) {
        const struct flow_block *range = &reader->map->graph->blocks.items[*block];
        for (size_t i = range->first; i < range->end; i++) {
            struct counting_effect effect = effect_at(reader, i);
            if (!(effect.written & 1U << number))
                continue;
            bool always_runs = *block == latch || *block == counted->loop->head;
            if (!always_runs || effect.kind != COUNTING_ASSIGN || effect.base != number)
                return false;
            *step += (uint64_t)effect.offset;
        }
    }
    return true;
}

static void run_block(const struct reader *reader, size_t block, struct value *values)
{
    const struct flow_graph *graph = reader->map->graph;
    for (size_t i = graph->blocks.items[block].first; i < graph->blocks.items[block].end; i++) {
        struct counting_effect effect = effect_at(reader, i);
        enum instruction_kind kind = graph->instructions.items[i].decoded.kind;
        bool is_call = kind == INSTRUCTION_CALL || kind == INSTRUCTION_INDIRECT_CALL;
        struct value base = values[effect.base];
        for (size_t number = 0; number < REGISTER_ZERO; number++)
            if (is_call || effect.written & 1U << number)
                values[number] = (struct value){(i + 1) * REGISTER_COUNT + number, 0};
        if (effect.kind == COUNTING_ASSIGN)
            values[effect.subject] = (struct value){base.symbol, base.offset + (uint64_t)effect.offset};
    }
}

/* The registers on entering the loop, from the last blocks of the only way there. */
static void run_setup(const struct reader *reader, size_t entering, struct value values[REGISTER_COUNT])
{
    const struct flow_graph *graph = reader->map->graph;
    size_t path[MOST_SETUP_BLOCKS], length = 0;
    for (size_t edge = entering; edge != NO_EDGE && length < COUNT_OF(path);) {
        size_t block = path[length++] = loop_map_far_end(reader->map, BACKWARD, edge);
        bool is_entry = graph->instructions.items[graph->blocks.items[block].first].decoded.address == graph->entry;
        edge = is_entry ? NO_EDGE : loop_map_only_edge(reader->map, BACKWARD, block);
    }
    for (size_t number = 0; number < REGISTER_COUNT; number++)
        values[number] = (struct value){number, 0};
    while (length)
        run_block(reader, path[--length], values);
}

/* 0 if the code does not tell. */
static uint64_t trips_of(const struct reader *reader, struct counted_loop *counted)
{
    struct counting_effect test;
    uint64_t subject_step, base_step;
    if (!find_edges(reader->map, counted) || !find_test(reader, counted->closing, &test) ||
        !find_step(reader, counted, test.subject, &subject_step) || !find_step(reader, counted, test.base, &base_step))
        return 0;
    struct value values[REGISTER_COUNT];
    run_setup(reader, counted->entering, values);
    uint64_t distance = values[test.base].offset + (uint64_t)test.offset - values[test.subject].offset;
    uint64_t step = subject_step - base_step;
    if (step > INT64_MAX) {
        step = -step;
        distance = -distance;
    }
    bool ends = values[test.subject].symbol == values[test.base].symbol && step && distance % step == 0;
    return ends ? distance / step : 0;
}

void counted_loops_find(counted_loops *loops, const struct loop_map *map, const struct binary *binary,
                        struct decoder *decoder)
{
    struct reader reader = {map, binary, decoder};
    VECTOR_EACH(loop, &map->small_loops) {
        bool is_sampled = false;
        VECTOR_EACH(block, &loop->blocks)
            is_sampled |= loop_map_samples_in(map, *block) > 0;
        struct counted_loop counted = {.loop = loop};
        uint64_t trips = is_sampled ? trips_of(&reader, &counted) : 0;
        counted.trips = (double)trips;
        if (trips > 1 && trips <= MOST_TRIPS)
            VECTOR_PUSH(loops, counted);
    }
}

typedef VECTOR(struct arc *) arc_list;

/* Those of its blocks, and of the edges between them. */
static void list_arcs(arc_list *arcs, const struct counted_loop *counted, const struct loop_map *map,
                      struct circulation *network)
{
    VECTOR_EACH(block, &counted->loop->blocks) {
        VECTOR_PUSH(arcs, &network->arcs.items[*block]);
        LOOP_MAP_EACH_EDGE(edge, map, BACKWARD, *block)
        if (edge != counted->entering)
            VECTOR_PUSH(arcs, &network->arcs.items[map->edges[edge].arc]);
    }
}

void counted_loops_weigh(const counted_loops *loops, const struct loop_map *map, struct circulation *network)
{
    VECTOR_EACH(counted, loops) {
        struct arc *entering = &network->arcs.items[map->edges[counted->entering].arc];
        AUTO_VECTOR arc_list arcs = {0};
        list_arcs(&arcs, counted, map, network);
        VECTOR_EACH(arc, &arcs) {
            entering->samples += (*arc)->samples;
            entering->cost +=
                (*arc)->cost * counted->trips * (*arc)->flow / network->arcs.items[counted->loop->head].flow;
        }
    }
}

void counted_loops_impose(const counted_loops *loops, const struct loop_map *map, struct circulation *network)
{
    VECTOR_EACH(counted, loops) {
        double entries = network->arcs.items[map->edges[counted->entering].arc].flow;
        double factor = counted->trips * entries / network->arcs.items[counted->loop->head].flow;
        AUTO_VECTOR arc_list arcs = {0};
        list_arcs(&arcs, counted, map, network);
        VECTOR_EACH(arc, &arcs)
            (*arc)->flow *= factor;
        network->arcs.items[map->edges[counted->closing].arc].flow = (counted->trips - 1) * entries;
    }
}
