/* Reads the ring buffer that the kernel shares with a perf event. It only touches memory, so any memory will do. */
#pragma once

#include "collect/live/sink.h"

struct ring {
    struct perf_event_mmap_page *control;
    const uint8_t *data;
    size_t size; /* of the data: a power of two */
};

/* Hands over each record that was in the ring at the call, and gives its room back to the kernel. */
MUST_USE struct error *ring_drain(const struct ring *ring, const struct record_sink *sink);
