/* Lists of numbers, as users and the kernel write them. */
#pragma once

#include "base/error.h"

#include <sched.h>

/* As in "0-3,8". */
MUST_USE struct error *cpu_list_parse(const char *list, cpu_set_t *cpus);
MUST_USE struct error *pid_list_parse(const char *list, u64_vector *pids);
