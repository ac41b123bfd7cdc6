#include "fleet/store/clock_watch.h"

#include "base/clock.h"

#include <stdlib.h>

enum {
    SLOWEST_REPLY_SECONDS = 60,
    ROUNDING_SECONDS = 2,
};

static uint32_t as_date(int64_t seconds)
{
    return (uint32_t)MIN_OF(MAX_OF(seconds, 1), (int64_t)UINT32_MAX);
}

uint64_t seconds_since_boot(void)
{
    return clock_nanoseconds(CLOCK_BOOTTIME) / SECOND_NS;
}

uint32_t boot_date_by_host(void)
{
    return as_date((int64_t)(clock_seconds(CLOCK_REALTIME) - clock_seconds(CLOCK_BOOTTIME)));
}

static void set_dates(struct clock_watch *watch, uint32_t by_store)
{
    watch->dates = (uint64_t)boot_date_by_host() << 32 | by_store;
}

void clock_watch_note(struct clock_watch *watch, int64_t store_seconds, uint64_t asked)
{
    uint64_t now = seconds_since_boot();
    if (store_seconds > 0 && now - asked <= SLOWEST_REPLY_SECONDS)
        set_dates(watch, as_date(store_seconds - (int64_t)now));
}

void clock_watch_assume(struct clock_watch *watch)
{
    if (!clock_watch_read(watch, &(struct boot_dates){0}))
        set_dates(watch, boot_date_by_host());
}

bool clock_watch_read(const struct clock_watch *watch, struct boot_dates *dates)
{
    uint64_t both = watch->dates;
    *dates = (struct boot_dates){(uint32_t)(both >> 32), (uint32_t)both};
    return both && llabs((int64_t)dates->by_host - boot_date_by_host()) <= ROUNDING_SECONDS;
}
