/* What each family of CPUs records branches with, and which event to sample them on. */
#pragma once

#include "collect/events/machine.h"

/* As in "Intel LBR". */
const char *branch_hardware_name(const struct machine *machine);
/* Why the description alone rules out branch stacks, or NULL. */
const char *branch_hardware_absence(const struct machine *machine);
/* The raw code that comes closest to taken branches on this core PMU, or 0 if none is known. */
uint64_t branch_hardware_event(const struct machine *machine, const struct pmu *pmu);
