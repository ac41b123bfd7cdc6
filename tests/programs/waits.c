/* Computes and sleeps in known functions, and prints the nanoseconds that each took. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned long sink;

static long now(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

__attribute__((noinline)) static long compute(long nanoseconds)
{
    long start = now(CLOCK_THREAD_CPUTIME_ID);
    while (now(CLOCK_THREAD_CPUTIME_ID) - start < nanoseconds)
        for (unsigned long i = 0; i < 200000; i++)
            sink += i & 4 ? i : 1;
    return now(CLOCK_THREAD_CPUTIME_ID) - start;
}

/* The C library has no frame pointers, so a walk by them misses this function, but not its callers. */
__attribute__((noinline)) static void nap(long milliseconds)
{
    syscall(SYS_nanosleep, &(struct timespec){milliseconds / 1000, milliseconds % 1000 * 1000000}, NULL);
}

__attribute__((noinline)) static long short_nap(void)
{
    long start = now(CLOCK_MONOTONIC);
    nap(20);
    return now(CLOCK_MONOTONIC) - start;
}

__attribute__((noinline)) static long long_nap(void)
{
    long start = now(CLOCK_MONOTONIC);
    nap(60);
    return now(CLOCK_MONOTONIC) - start;
}

/* Without locks, which would block. */
static void *compete(void *unused)
{
    sink += (unsigned long)compute(100000000);
    return unused;
}

int main(int count, char **arguments)
{
    if (count > 1)
        nap(1000 * strtol(arguments[1], NULL, 10));
    pthread_t rival;
    pthread_create(&rival, NULL, compete, NULL);
    long computed = 0, short_naps = 0, long_naps = 0;
    for (int round = 0; round < 5; round++) {
        computed += compute(40000000);
        short_naps += short_nap();
        long_naps += long_nap();
    }
    pthread_join(rival, NULL);
    printf("{\"compute\": %ld, \"short_nap\": %ld, \"long_nap\": %ld}\n", computed, short_naps, long_naps);
    return 0;
}
