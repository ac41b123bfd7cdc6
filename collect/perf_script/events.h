/* The events of a text, of which it tells only the names. */
#pragma once

#include "base/interner.h"
#include "collect/recording.h"

struct script_events {
    struct recording_info *info;
    struct interner names; /* numbered as the events are; its arena holds them too */
};

/* The event of this name, which may be empty, updated with what one more of its samples shows. */
const struct event *script_events_note(struct script_events *events, const char *name, const struct sample *sample);
