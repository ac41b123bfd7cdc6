/*
 * A source line's instructions lie in several blocks for two reasons. They may be spread along one path, and the line
 * then ran as often as the hottest of them. Or the compiler has copied them to paths that exclude each other, as when
 * it threads a jump, unswitches a loop or duplicates a tail, and their counts then add up.
 */
#pragma once

#include "base/map.h"
#include "convert/flow/block_walk.h"

/* Some of a line's instructions, in one block. */
struct line_piece {
    uint64_t line; /* any number that tells it from the function's other lines */
    size_t block;
    uint64_t count;
    uint32_t factor; /* how many copies unrolling or vectorizing has made; 1 if none */
};

typedef VECTOR(struct line_piece) line_pieces;

/* Leaves one piece for each line, with the count of the whole line. */
void line_copies_join(const struct flow_graph *graph, const struct block_walk *walk, line_pieces *pieces);
