#include "collect/live/sink.h"

struct error *event_table_add_live(struct event_table *table, const struct live_event *event)
{
    struct stored_event *stored;
    TRY(event_table_add(table, &event->attr, sizeof event->attr, &stored));
    event_table_rename(table, stored, event->name);
    VECTOR_EACH(id, &event->ids)
        event_table_add_id(table, stored, *id);
    return NULL;
}

struct record_trailer record_trailer(const struct perf_event_attr *attr, const struct perf_event_header *record)
{
    size_t size = (attr->sample_type & PERF_SAMPLE_CPU ? 4 : 3) * sizeof(uint64_t);
    struct record_trailer trailer = {0};
    if (record->size >= size)
        memcpy(&trailer, (const uint8_t *)record + record->size - size, sizeof trailer);
    return trailer;
}
