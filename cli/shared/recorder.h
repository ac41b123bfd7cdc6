/* What `record`, `profile` and `agent` share: their options, and one recording from start to summary. */
#pragma once

#include "cli/frame/command.h"
#include "collect/session/plan.h"

extern const struct command_option recorder_options[];

struct recorder_outcome {
    int status;          /* what to exit with; 0 after Ctrl-C, SIGTERM or --duration */
    bool has_file;       /* a complete recording was written, so `status` is the command's own */
    bool command_exited; /* by itself */
};

/* What to exit with after a failure. The session may be NULL. */
int recorder_failure_status(const struct session *session);
/* Records into `path`, and prints its own errors, warnings and summary. If `temporary`, they do not name the file. */
struct recorder_outcome recorder_run(const struct recorder_settings *settings, string_list command, const char *path,
                                     bool temporary);
