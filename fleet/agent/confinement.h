/* Giving up capabilities and system calls, for good. Both work on the calling thread, and on those that it starts. */
#pragma once

#include "base/error.h"

#include <linux/capability.h>

#define RIGHT(capability) (UINT64_C(1) << (capability))

/* The permitted capabilities, as a sum of RIGHT()s. */
uint64_t confinement_rights(void);
/* These three return false and set errno on failure. The first can be undone, by giving it 0. */
bool confinement_suspend(uint64_t rights);
/* `dropped` leave every set but the bounding one, which grants nothing. `kept` only stop passing to other programs. */
bool confinement_drop(uint64_t dropped, uint64_t kept);
/* Leaves what it takes to open events, to read files, and to use the sockets that are open. Other calls fail. */
bool confinement_limit_to_opening(void);
