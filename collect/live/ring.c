#include "collect/live/ring.h"

#include <inttypes.h>
#include <string.h>

static void copy_out(const struct ring *ring, uint64_t position, void *destination, size_t size)
{
    size_t start = position & (ring->size - 1);
    size_t before_end = MIN_OF(size, ring->size - start);
    memcpy(destination, ring->data + start, before_end);
    memcpy((uint8_t *)destination + before_end, ring->data, size - before_end);
}

static struct error *hand_over(const struct ring *ring, uint64_t position, size_t size, const struct record_sink *sink)
{
    size_t start = position & (ring->size - 1);
    if (size <= ring->size - start && start % sizeof(uint64_t) == 0)
        return sink->record(sink->context, (const void *)(ring->data + start));
    AUTO_FREE void *whole = memory_resize(NULL, size, 1);
    copy_out(ring, position, whole, size);
    return sink->record(sink->context, whole);
}

struct error *ring_drain(const struct ring *ring, const struct record_sink *sink)
{
    /* Acquire, so that the records are seen; release below, so that they are not overwritten while being read. */
    uint64_t head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
    uint64_t tail = ring->control->data_tail;
    while (tail != head) {
        struct perf_event_header header;
        copy_out(ring, tail, &header, sizeof header);
        if (head - tail > ring->size || header.size < sizeof header || header.size > head - tail)
            return error_new("the kernel's ring buffer is damaged: a record of %u bytes where %" PRIu64 " are left",
                             header.size, head - tail);
        TRY(hand_over(ring, tail, header.size, sink));
        tail += header.size;
        __atomic_store_n(&ring->control->data_tail, tail, __ATOMIC_RELEASE);
    }
    return NULL;
}
