/*
 * The code whose counts are known. It is compiled twice: into the program that is recorded, and into hotfeed with a
 * counter on each step. Whoever includes it defines ON_STEP(function, line), where lines count from the function's own.
 *
 * It has what a profile is made of: biased branches, a short loop, an indirect call, and code that never runs. Every
 * function begins with a step, which so counts its calls. Steps differ in cost, so that time is not taken for counts.
 */
#pragma once

#include <stdint.h>

/* `used` keeps the compiler from cloning or renaming it. */
#define FUNCTION(name)                                                                                                 \
    enum {                                                                                                             \
        name##_line = __LINE__                                                                                         \
    };                                                                                                                 \
    __attribute__((noinline, used)) static uint64_t name(uint64_t x)

/* Work cannot move across it, and no two lines have the same, so none are merged. */
#define FENCE() __asm__ volatile("" : "+r"(x) : "i"(__LINE__))
/* Marsaglia's xorshift, which needs no constant that could be loaded elsewhere in this line's name. */
#define SHUFFLE() (x ^= x << 13, x ^= x >> 7, x ^= x << 17)
#define STEP_OF(function, work)                                                                                        \
    do {                                                                                                               \
        ON_STEP(#function, __LINE__ - function##_line);                                                                \
        FENCE();                                                                                                       \
        work;                                                                                                          \
        FENCE();                                                                                                       \
    } while (0)
#define STEP(function) STEP_OF(function, SHUFFLE())
#define LONG_STEP(function) STEP_OF(function, (SHUFFLE(), SHUFFLE(), SHUFFLE(), SHUFFLE()))

enum {
    WORKLOAD_ROUNDS = 400,
    WORKLOAD_TRIPS = 12,
};

/* The compiler must not know these. */
static volatile unsigned workload_trips = WORKLOAD_TRIPS, workload_rounds = WORKLOAD_ROUNDS;

FUNCTION(common)
{
    STEP(common);
    return x;
}

FUNCTION(costly)
{
    LONG_STEP(costly);
    return x;
}

FUNCTION(scarce)
{
    STEP(scarce);
    return x;
}

static uint64_t (*const volatile workload_targets[])(uint64_t) = {common, common, common, common,
                                                                  common, costly, costly, scarce};

FUNCTION(choose)
{
    STEP(choose);
    if (x % 8)
        STEP(choose);
    else
        LONG_STEP(choose);
    if (x % 4 == 0)
        STEP(choose);
    if (x == 0) /* xorshift never gives it */
        STEP(choose);
    return x;
}

FUNCTION(repeat)
{
    STEP(repeat);
    unsigned left = workload_trips;
    do
        STEP(repeat);
    while (--left);
    return x;
}

FUNCTION(play_round)
{
    STEP(play_round);
    x = workload_targets[x % 8](x);
    x = choose(x);
    if (x % 2)
        x = repeat(x);
    STEP(play_round);
    return x;
}

/* Every pass is the same, so the counts of one are in proportion to those of any number. */
static inline uint64_t workload_pass(void)
{
    uint64_t x = UINT64_C(88172645463325252);
    for (unsigned left = workload_rounds; left; left--)
        x = play_round(x);
    return x;
}
