/*
 * A window's times come from its host's clock, which may be wrong. The store's own clock is the judge: no window can
 * begin after it was stored. One that is stored long after its end proves nothing, as it may have waited in a spool,
 * so the agent compares the two clocks too, and writes into the window what it finds.
 */
#pragma once

#include "fleet/store/catalog.h"

/* The minutes by which the host's clock was ahead, or behind if negative. No agent's label can have this name. */
#define CLOCK_ERROR_LABEL "clock error"
#define CLOCK_TOLERANCE_SECONDS 300

enum clock_verdict {
    CLOCK_WAS_RIGHT, /* as far as is known */
    CLOCK_WAS_AHEAD,
    CLOCK_WAS_BEHIND,
};

/* When the store got one of the partition's listed objects, or UINT64_MAX if it does not tell. */
uint64_t partition_stored_time(const struct partition *partition, const char *key);
/* Whether the clock that dated this start was ahead by more than clocks usually differ. */
bool clock_was_ahead(uint64_t start, uint64_t stored);
enum clock_verdict clock_judge(const struct counts_entry *entry, uint64_t stored);
/* Whether the store got it soon enough, compaction included, to vouch that its date is not too early. */
bool clock_is_confirmed(uint64_t end, uint64_t stored);
/* Names the host. The message is the same for all its windows. */
RETURNS_ERROR struct error *clock_explain(const char *host, enum clock_verdict verdict);
/* Fails if this machine, whose clock says `now`, is ahead of the store. If the partitions cannot tell, it writes. */
MUST_USE struct error *clock_check_own(struct store *store, const partitions *listed, uint64_t now);
