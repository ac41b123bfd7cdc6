/* What the recorder's CPU can do, and how long it takes over instructions whose cost differs much between makers. */
#pragma once

#include "base/macros.h"

#include <Zydis/Zydis.h>

struct host_cycles {
    unsigned pause, read_clock, lock, fence;
};

extern struct host_cycles host_cycles;

/* Once, before any other use. */
void host_cpu_examine(void);
/* False also for the sets that no caller needs. */
bool host_cpu_has(ZydisISASet set);
