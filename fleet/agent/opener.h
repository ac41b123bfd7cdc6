/*
 * The agent talks to the network and parses other people's files, so it should not hold the capabilities that reach
 * into other processes. A child, the opener, keeps them, and opens for the agent what opener_rules.h allows.
 */
#pragma once

#include "fleet/agent/opener_rules.h"

/*
 * Call it once, while there is one thread. From then on, events and files that this process may not open are asked of
 * the opener. A recording that reads its target's memory keeps what that takes, but never CAP_SYS_ADMIN. Nothing
 * changes for root, who has other ways, or without such capabilities.
 */
MUST_USE struct error *opener_start(const struct opener_rules *rules);
bool opener_was_started(void);
/* Fails if the opener has ended, since no other can be started. */
MUST_USE struct error *opener_check(void);
/* The opener also ends with the thread that started it. */
void opener_stop(void);
