/* Runs one loop for 0.8 s of CPU time, prints when that was over, and runs another until that phase is the longer. */
#include <stdio.h>
#include <time.h>

static volatile unsigned long sink;

static double seconds_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

__attribute__((noinline, aligned(256))) static void warm_up(void)
{
    for (unsigned long i = 0; i < 2000000; i++)
        sink += i * i;
}

__attribute__((noinline, aligned(256))) static void serve(void)
{
    for (unsigned long i = 0; i < 2000000; i++)
        sink ^= i >> 3;
}

int main(void)
{
    double start = seconds_on(CLOCK_MONOTONIC);
    while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < 0.8)
        warm_up();
    double warm = seconds_on(CLOCK_MONOTONIC);
    printf("%f\n", warm - start);
    while (seconds_on(CLOCK_PROCESS_CPUTIME_ID) < 2 || seconds_on(CLOCK_MONOTONIC) - warm < warm - start)
        serve();
    return 0;
}
