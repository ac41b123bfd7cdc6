#include "collect/perf_data/order.h"

#include "base/heap.h"

/*
 * How much may wait. A file without rounds was either sorted by its writer or is a series of rings, each in order and
 * 512 KiB by default. Rings show themselves well within the smallest window, which then widens. Larger ones
 * do not, but the usual harm is known: samples from one CPU before their program's mappings from another.
 */
enum {
    WINDOW_WHILE_SORTED = 8 << 20,
    WINDOW_WITHOUT_ROUNDS = 64 << 20,
    WINDOW_WITH_ROUNDS = 512 << 20,
};

static bool is_before(const void *left, const void *right)
{
    const struct waiting_record *a = left, *b = right;
    return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

static void line_drop_first(struct time_order *order)
{
    size_t left = order->line.count - ++order->line_start;
    if (left > order->line_start)
        return;
    for (size_t i = 0; i < left; i++)
        order->line.items[i] = order->line.items[order->line_start + i];
    order->line.count = left;
    order->line_start = 0;
}

void time_order_add(struct time_order *order, uint64_t time, const void *bytes, void *companion)
{
    struct waiting_record record = {time, order->added++, bytes, companion};
    if (time >= order->newest) {
        order->newest = time;
        VECTOR_PUSH(&order->line, record);
    } else {
        order->has_disorder = true;
        order->late_records += time < order->forced_until;
        HEAP_PUSH(&order->heap, record, is_before);
    }
}

void time_order_end_round(struct time_order *order)
{
    order->has_rounds = true;
    order->safe_until = order->newest_at_round;
    order->newest_at_round = order->newest;
}

void time_order_end(struct time_order *order)
{
    order->safe_until = UINT64_MAX;
}

static size_t window_bytes(const struct time_order *order)
{
    if (!order->has_disorder && order->has_user_mappings)
        return WINDOW_WHILE_SORTED;
    return order->has_rounds ? WINDOW_WITH_ROUNDS : WINDOW_WITHOUT_ROUNDS;
}

bool time_order_take(struct time_order *order, size_t bytes_held, struct waiting_record *record)
{
    const struct waiting_record *oldest = order->line.count ? &order->line.items[order->line_start] : NULL;
    bool from_heap = order->heap.count && (!oldest || is_before(order->heap.items, oldest));
    if (from_heap)
        oldest = order->heap.items;
    if (!oldest || (oldest->time > order->safe_until && bytes_held <= window_bytes(order)))
        return false;
    if (oldest->time > order->safe_until)
        order->forced_until = MAX_OF(order->forced_until, oldest->time);
    *record = *oldest;
    if (from_heap)
        HEAP_DROP_FIRST(&order->heap, is_before);
    else
        line_drop_first(order);
    return true;
}

void time_order_discard(struct time_order *order)
{
    time_order_end(order);
    for (struct waiting_record waiting; time_order_take(order, 0, &waiting);) {
        free((void *)waiting.bytes);
        free(waiting.companion);
    }
    time_order_deinit(order);
    *order = (struct time_order){0};
}

void time_order_deinit(struct time_order *order)
{
    VECTOR_DEINIT(&order->line);
    VECTOR_DEINIT(&order->heap);
}
