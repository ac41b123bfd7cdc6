/* Event names: the kernel's generic ones, and each CPU's own. */
#pragma once

#include "collect/event_plan.h"

/* Sets type and config, if perf has this name for a generic event. */
bool event_name_find_generic(const char *name, struct perf_event_attr *attr);
/* Asks libpfm4, which goes by the CPU that it runs on. It is slow to start, so it starts at the first call. */
MUST_USE struct error *event_name_find_native(const char *name, struct perf_event_attr *attr);
