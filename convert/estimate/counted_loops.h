/* Small loops whose code tells how many trips they make, so that samples need not. */
#pragma once

#include "binary/binary.h"
#include "convert/estimate/circulation.h"
#include "convert/estimate/loop_map.h"

struct counted_loop {
    const struct small_loop *loop;
    size_t entering, closing; /* edges: it has one of each, and one way out */
    double trips;
};

typedef VECTOR(struct counted_loop) counted_loops;

void counted_loops_find(counted_loops *loops, const struct loop_map *map, const struct binary *binary,
                        struct decoder *decoder);
/* What is known of each body is known of the way into it too. Call it once the other arcs are weighed. */
void counted_loops_weigh(const counted_loops *loops, const struct loop_map *map, struct circulation *network);
/* Makes each body run as often as its entries demand. Flow stays conserved. */
void counted_loops_impose(const counted_loops *loops, const struct loop_map *map, struct circulation *network);
