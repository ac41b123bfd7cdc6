/* One line on standard error that tells what long work is at. It appears only on a terminal, after half a second. */
#pragma once

#include "base/listener.h"

/* The functions below. */
extern const struct listener terminal_listener;

/* Ends any earlier task. Nothing else may be printed until progress_end(). */
void progress_begin(const char *verb, const char *name);
/* Says how many bytes are done; `total` is 0 if unknown. Any thread may call it. */
void progress_set_bytes(uint64_t done, uint64_t total);
/* Erases the line. Does nothing if there is no task. */
void progress_end(void);
