/*
 * CAP_SYS_PTRACE shows an agent the mappings and binaries of other users' processes, but would also let it take them
 * over. A container's runtime allows those calls with the capability, so an agent that holds no thread refuses them
 * itself.
 */
#pragma once

#include "base/error.h"

/*
 * Lasts for good, in later threads and children too. It does nothing for root, who has other ways, nor where the
 * process lacks the capability or may still gain privileges.
 */
MUST_USE struct error *confinement_give_up_tracing(void);
