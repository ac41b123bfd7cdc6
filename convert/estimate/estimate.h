/* Execution counts for code that has samples but no branch stacks. */
#pragma once

#include "convert/select/subject.h"

/* Sets every graph's executions, entry count and direct calls from its samples. */
void estimate_executions(struct hot_code *hot, const struct conversion_options *options);
