#include "collect/perf_data/group.h"

#include "collect/perf_data/decode.h"
#include "collect/perf_data/layout.h"

/* perf gives members no period, and simpleperf one that never ends. */
static bool takes_no_samples(const struct perf_event_attr *attr)
{
    return !attr->sample_period || attr->sample_period >= UINT64_C(1) << 62;
}

void group_reader_add(struct group_reader *reader, const struct event_table *table, const void *bytes,
                      struct sample *sample)
{
    const struct stored_event *leader = table->events.items[sample->event->index];
    uint64_t format = leader->attr.read_format;
    if (!(leader->attr.sample_type & PERF_SAMPLE_READ) || !(format & PERF_FORMAT_GROUP) || !(format & PERF_FORMAT_ID))
        return;
    reader->members.count = 0;
    for (struct cursor values = decode_counter_values(&leader->attr, bytes); cursor_left(&values);) {
        uint64_t value = cursor_u64(&values), id = cursor_u64(&values);
        if (format & READ_FORMAT_LOST)
            cursor_u64(&values);
        struct stored_event *counter = event_table_find(table, id);
        if (!counter)
            continue;
        /* Inherited counters share their ID, and each thread's starts from 0. */
        struct counter_reading *last = MAP_PUT(&reader->last, id, leader->attr.inherit ? (uint32_t)sample->tid : 0);
        uint64_t gain = value >= last->value ? value - last->value : value;
        last->value = value;
        if (gain && counter == leader) {
            sample->period = gain;
        } else if (gain && takes_no_samples(&counter->attr)) {
            counter->event.is_member = true;
            counter->event.source = SOURCE_TIMER;
            counter->event.has_call_chains = leader->event.has_call_chains;
            counter->event.branch_filter = leader->event.branch_filter;
            counter->event.precision = 0; /* the address is exact only for the leader */
            VECTOR_PUSH(&reader->members, (struct member_count){&counter->event, gain});
        }
    }
    sample->members = reader->members.items;
    sample->member_count = reader->members.count;
}

void group_reader_deinit(struct group_reader *reader)
{
    MAP_DEINIT(&reader->last);
    VECTOR_DEINIT(&reader->members);
}
