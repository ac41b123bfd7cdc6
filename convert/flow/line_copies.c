#include "convert/flow/line_copies.h"

enum {
    /* These keep the cost in step with the code. Past them, copies count as if they lay on one path. */
    MOST_BLOCKS = 16384,
    MOST_COPIES = 512,
};

/* For each block, those that it reaches without closing a loop. */
struct reach {
    uint64_t *bits; /* NULL past the limit */
    size_t words;   /* for each block */
};

static bool reaches(const struct reach *reach, size_t from, size_t to)
{
    return reach->bits[from * reach->words + to / 64] >> to % 64 & 1;
}

static bool share_a_path(const struct reach *reach, size_t first, size_t second)
{
    return reaches(reach, first, second) || reaches(reach, second, first);
}

static bool has_run(const struct flow_graph *graph, size_t block)
{
    return graph->instructions.items[graph->blocks.items[block].first].executions > 0;
}

static struct reach find_reach(const struct flow_graph *graph, const struct block_walk *walk)
{
    struct reach reach = {.words = graph->blocks.count / 64 + 1};
    if (graph->blocks.count > MOST_BLOCKS)
        return reach;
    reach.bits = memory_zeroed((graph->blocks.count + 1) * reach.words, sizeof *reach.bits);
    for (size_t i = 0; i < graph->blocks.count; i++) {
        size_t block = walk->finished[i];
        uint64_t *own = &reach.bits[block * reach.words];
        own[block / 64] = (uint64_t)1 << block % 64;
        for (size_t edge = walk->first_edges[block]; edge < walk->first_edges[block + 1]; edge++) {
            size_t next = graph->edges.items[edge].to;
            /* A detour that never ran does not join two copies. */
            if (walk->closes_loop[edge] || (!has_run(graph, block) && has_run(graph, next)))
                continue;
            for (size_t word = 0; word < reach.words; word++)
                own[word] |= reach.bits[next * reach.words + word];
        }
    }
    return reach;
}

static uint64_t with_factor(const struct line_piece *piece)
{
    return multiply_saturating(piece->count, piece->factor);
}

static int by_line_then_hottest(const void *left, const void *right)
{
    const struct line_piece *a = left, *b = right;
    return a->line != b->line                 ? compare_u64(a->line, b->line)
           : with_factor(a) != with_factor(b) ? compare_u64(with_factor(b), with_factor(a))
                                              : compare_u64(a->block, b->block);
}

/*
 * Unrolled copies in one block each ran as often as it did. But a loop that can end early leaves them in a row of ever
 * cooler blocks, and then their mean stands for each.
 */
static uint64_t count_unrolled(const struct reach *reach, const struct line_piece *hottest,
                               const struct line_piece *end)
{
    uint64_t sum = hottest->count, blocks = 1;
    for (const struct line_piece *piece = hottest + 1; piece < end && blocks < hottest->factor; piece++) {
        if (piece->factor == hottest->factor && piece->block != piece[-1].block &&
            reaches(reach, hottest->block, piece->block)) {
            add_to_count(&sum, piece->count);
            blocks++;
        }
    }
    return MAX_OF(multiply_saturating(sum, hottest->factor) / blocks, hottest->count);
}

/* From the hottest down, each piece counts unless one that counts lies on a path with it. */
static uint64_t count_line(const struct reach *reach, const struct line_piece *piece, const struct line_piece *end)
{
    if (!reach->bits)
        return with_factor(piece);
    size_t counted[MOST_COPIES], copies = 0;
    uint64_t sum = 0;
    for (; piece < end && piece->count && copies < MOST_COPIES; piece++) {
        size_t apart = 0;
        while (apart < copies && !share_a_path(reach, piece->block, counted[apart]))
            apart++;
        if (apart == copies) {
            counted[copies++] = piece->block;
            add_to_count(&sum, count_unrolled(reach, piece, end));
        }
    }
    return sum;
}

void line_copies_join(const struct flow_graph *graph, const struct block_walk *walk, line_pieces *pieces)
{
    struct reach reach = find_reach(graph, walk);
    VECTOR_SORT(pieces, by_line_then_hottest);
    size_t lines = 0;
    for (size_t first = 0, end = 0; first < pieces->count; first = end) {
        struct line_piece whole = pieces->items[first];
        while (end < pieces->count && pieces->items[end].line == whole.line)
            end++;
        whole.count = count_line(&reach, &pieces->items[first], &pieces->items[end]);
        pieces->items[lines++] = whole;
    }
    pieces->count = lines;
    free(reach.bits);
}
