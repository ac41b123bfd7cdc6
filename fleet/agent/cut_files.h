/* Reading a mapped file that has been cut short, as cp does to its target, raises SIGBUS. This survives that. */
#pragma once

#include <stdbool.h>

/* Until the watch ends, this thread reads zeros there instead. Only one thread may watch at a time. */
void cut_files_watch(void);
/* True if that happened, so that nothing read meanwhile can be trusted. */
bool cut_files_end_watch(void);
