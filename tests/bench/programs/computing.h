/* What the targets share that the look-ahead benchmark records. */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MUST(condition) ((condition) ? (void)0 : give_up(#condition))

_Noreturn static inline void give_up(const char *step)
{
    fprintf(stderr, "%s failed: %s\n", step, strerror(errno));
    _exit(2);
}

static inline int64_t nanoseconds_on(clockid_t clock)
{
    struct timespec now;
    MUST(clock_gettime(clock, &now) == 0);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static inline void compute_integers(long rounds)
{
    static _Thread_local volatile uint64_t state = 1;
    uint64_t value = state;
    for (long i = 0; i < rounds; i++) {
        value = value * 6364136223846793005U + 1442695040888963407U;
        for (volatile uint64_t steps = value >> 62; steps; steps--)
            value ^= value >> 17;
    }
    state = value;
}

/* Its branches depend on a vector register, which no sample holds. */
static inline void compute_floats(long rounds)
{
    static _Thread_local volatile double state = 0.3;
    double value = state;
    for (long i = 0; i < rounds; i++) {
        value = 3.99 * value * (1 - value);
        if (value > 0.5)
            state = value;
    }
}

/* The fastest of several tries is one that no recorder held up. */
static inline long rounds_per_millisecond(void (*compute)(long))
{
    const long rounds = 10000;
    int64_t least = INT64_MAX;
    for (int i = 0; i < 10; i++) {
        int64_t start = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
        compute(rounds);
        int64_t taken = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
        least = taken < least ? taken : least;
    }
    return rounds * 1000000 / least;
}
