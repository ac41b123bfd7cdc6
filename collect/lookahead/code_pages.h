/* For the tracer's remaining calls. emulator_run() confirms code by itself: see fetch.h. */
#pragma once

#include "base/macros.h"

#include <sys/types.h>

struct code_pages {
    pid_t process;
};

#define code_pages_confirm(kept, view) ((void)(kept), (void)(view), true)
