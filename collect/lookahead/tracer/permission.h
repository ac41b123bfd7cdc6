/* Whether tracing can work here, and which event ticks for it. tracer.h declares most of that. */
#pragma once

#include <stdbool.h>

/* As tracer_check() found. Traces can do without, but fewer are whole. */
bool permission_allows_ptrace(void);
