/* Computes in threads that are hard to trace. Usage: thread_shapes busy|bursts|brief|blocked CPU_SECONDS
 * Prints the nanoseconds of computing, by the threads' own clocks. getrusage() would only estimate the user's part. */
#include "computing.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

enum {
    MOST_THREADS = 64
};

static const struct shape {
    const char *name;
    int threads;
    long burst_microseconds;
    useconds_t sleep_microseconds;
    bool one_burst_each, blocks_signals;
} shapes[] = {
    {.name = "busy", .threads = MOST_THREADS, .burst_microseconds = 5000},
    {.name = "bursts", .threads = 4, .burst_microseconds = 100, .sleep_microseconds = 400},
    {.name = "brief", .threads = 2, .burst_microseconds = 200, .one_burst_each = true},
    {.name = "blocked", .threads = 1, .burst_microseconds = 5000, .blocks_signals = true},
};

static const struct shape *shape;
static long burst_rounds;
static int64_t wanted;
static _Atomic int64_t computed;

static void *work(void *unused)
{
    do {
        int64_t start = nanoseconds_on(CLOCK_THREAD_CPUTIME_ID);
        compute_integers(burst_rounds);
        computed += nanoseconds_on(CLOCK_THREAD_CPUTIME_ID) - start;
        if (shape->sleep_microseconds)
            usleep(shape->sleep_microseconds);
    } while (!shape->one_burst_each && computed < wanted);
    return unused;
}

int main(int count, char **arguments)
{
    MUST(count == 3);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(arguments[1], shapes[i].name) == 0)
            shape = &shapes[i];
    MUST(shape);
    wanted = (int64_t)(strtod(arguments[2], NULL) * 1e9);
    burst_rounds = rounds_per_millisecond(compute_integers) * shape->burst_microseconds / 1000;
    if (shape->blocks_signals) {
        sigset_t all;
        sigfillset(&all);
        MUST(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    }
    while (computed < wanted) {
        pthread_t threads[MOST_THREADS];
        int started = 0;
        for (; started < shape->threads; started++)
            MUST(pthread_create(&threads[started], NULL, work, NULL) == 0);
        while (started)
            MUST(pthread_join(threads[--started], NULL) == 0);
    }
    printf("%lld\n", (long long)computed);
    return 0;
}
