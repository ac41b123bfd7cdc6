/* Runs the load for a server that this process is about to record. It stands beside the server, so is never sampled. */
#pragma once

#include "toolchain/optimize/task.h"

/* All zeros is no driver. */
struct load_driver {
    struct forked process;
    struct sigaction original_action;
};

/* Call it before any thread starts. The driver waits for the server, runs the load, and then sends us SIGTERM. */
MUST_USE struct error *load_driver_start(struct load_driver *driver, const char *load);
/*
 * Call it after the recording, and say whether the server exited by itself. Fails if the load did, or never ran. A load
 * that the user has cut short has not failed.
 */
MUST_USE struct error *load_driver_finish(struct load_driver *driver, bool server_exited, int server_status);
