/* The workload and its recording, as files without a name: nothing is left of them, however hotfeed ends. */
#pragma once

#include "base/error.h"

struct scratch_file {
    int descriptor;
    char path[32]; /* valid in this process and, until they exec, in its children */
};

struct scratch {
    struct scratch_file workload, recording;
};

/* Call scratch_deinit() after a failure too. */
MUST_USE struct error *scratch_init(struct scratch *scratch, const char *folder);
void scratch_deinit(struct scratch *scratch);
