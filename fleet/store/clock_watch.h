/*
 * This machine's clock beside a store's, as seen in the store's replies. Each clock is told by the time that it gives
 * to the machine's boot, which changes only when the clock is set.
 */
#pragma once

#include "base/macros.h"

/* Seconds since 1970. */
struct boot_dates {
    uint32_t by_host, by_store;
};

/* Safe across threads. All zeros has seen nothing. */
struct clock_watch {
    _Atomic uint64_t dates;
};

uint64_t seconds_since_boot(void);
uint32_t boot_date_by_host(void);
/* The store's clock said `store_seconds` between `asked`, which is by seconds_since_boot(), and now. */
void clock_watch_note(struct clock_watch *watch, int64_t store_seconds, uint64_t asked);
/* For a store that does not tell its time: this machine's is believed, unless the store has told it before. */
void clock_watch_assume(struct clock_watch *watch);
/* False if nothing has been seen since this machine's clock was last set, as it also is after a pause of the machine.
 */
bool clock_watch_read(const struct clock_watch *watch, struct boot_dates *dates);
