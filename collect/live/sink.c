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
