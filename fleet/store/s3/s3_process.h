/* Runs a profile's credential_process. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* No shell is involved. Arguments and standard error may hold secrets, so no message shows them. */
MUST_USE struct error *s3_process_run(const char *command, struct buffer *output);
