/* A source's check as lines for a bug report. */
#pragma once

#include "base/buffer.h"
#include "verify/source_check.h"

/* `folder` is the scratch files' own. It may hold a user's name, so it is shown as $TMPDIR. */
void check_text_append(struct buffer *text, const char *title, const struct source_check *check, const char *folder);
