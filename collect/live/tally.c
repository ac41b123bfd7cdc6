#include "collect/live/tally.h"

#include "base/cursor.h"

void record_tally_add(struct record_tally *tally, const struct perf_event_header *record)
{
    struct cursor body = cursor_over(record + 1, record->size - sizeof *record);
    switch (record->type) {
    case PERF_RECORD_SAMPLE:
        tally->samples++;
        break;
    case PERF_RECORD_LOST:
        cursor_u64(&body); /* the event's id */
        tally->lost_in_rings += cursor_u64(&body);
        break;
    case PERF_RECORD_LOST_SAMPLES:
        tally->lost_in_hardware += cursor_u64(&body);
        break;
    case PERF_RECORD_THROTTLE:
        tally->throttles++;
        break;
    default:
        break;
    }
}
