/* Reading the system's clocks. */
#pragma once

#include <stdint.h>
#include <time.h>

#define SECOND_NS UINT64_C(1000000000)

static inline uint64_t clock_nanoseconds(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

static inline double clock_seconds(clockid_t clock)
{
    return (double)clock_nanoseconds(clock) / 1e9;
}

/* These two never jump, and have no fixed start. */
static inline uint64_t nanoseconds_now(void)
{
    return clock_nanoseconds(CLOCK_MONOTONIC);
}

static inline double seconds_now(void)
{
    return clock_seconds(CLOCK_MONOTONIC);
}

/* Zero if that time by nanoseconds_now() has passed. */
static inline struct timespec time_until(uint64_t time)
{
    uint64_t now = nanoseconds_now(), left = time > now ? time - now : 0;
    return (struct timespec){(time_t)(left / SECOND_NS), (long)(left % SECOND_NS)};
}
