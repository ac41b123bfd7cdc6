/* Tells from outside when a server has finished starting. */
#pragma once

#include "toolchain/optimize/task.h"

/*
 * The server is all below `parent`. It is ready when it listens on a socket and has paused, when it has listened for
 * some seconds, or when it has been idle for two. Also returns when `task`, which may be NULL, has ended.
 */
MUST_USE struct error *server_wait_until_ready(pid_t parent, struct task *task, struct supervisor *supervisor);
/* For a server that has exited before its load was done. */
RETURNS_ERROR struct error *server_ended_early(int status);
