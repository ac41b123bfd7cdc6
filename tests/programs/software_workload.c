/* Work for the software source. Usage: software_workload MODE MILLISECONDS. It burns CPU time, not wall-clock time. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static _Thread_local volatile unsigned sink;
static double seconds;
static _Atomic long worked_microseconds;

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define BURNER(name)                                                                                                   \
    __attribute__((noinline)) static void name(double length)                                                          \
    {                                                                                                                  \
        double start = thread_seconds(), now;                                                                          \
        while ((now = thread_seconds()) < start + length)                                                              \
            for (unsigned i = 0; i < 50000; i++)                                                                       \
                sink = sink * 3 + i * __LINE__;                                                                        \
        worked_microseconds += (long)((now - start) * 1e6);                                                            \
    }

BURNER(in_main)
BURNER(in_thread)
BURNER(first_phase)
BURNER(second_phase)

/* Its branches depend on vector registers. */
__attribute__((noinline)) static void *in_floats(void *unused)
{
    double value = 0.3;
    for (double end = thread_seconds() + seconds; thread_seconds() < end; value = 0.3)
        for (unsigned i = 0; i < 50000; i++) {
            value = 3.9 * value * (1 - value);
            if (value > 0.5)
                sink = i;
        }
    return unused;
}

static void *run_thread(void *blocks_signals)
{
    sigset_t all;
    sigfillset(&all);
    if (blocks_signals)
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    in_thread(seconds);
    return NULL;
}

static void *stay_idle(void *unused)
{
    pause();
    return unused;
}

static void run_pair(void *blocks_signals)
{
    pthread_t thread;
    pthread_create(&thread, NULL, run_thread, blocks_signals);
    in_main(2 * seconds);
    pthread_join(thread, NULL);
}

static void run_short_processes(void)
{
    for (int i = 0; i < 60; i++) {
        if (fork() == 0) {
            first_phase(seconds);
            second_phase(seconds);
            _exit(0);
        }
        wait(NULL);
    }
}

static void *run_part(void *parts)
{
    in_thread(seconds / (double)*(int *)parts);
    return NULL;
}

static void *run_bursts(void *unused)
{
    while (thread_seconds() < seconds) {
        in_thread(1e-6);
        usleep(200);
    }
    return unused;
}

/* In rounds of so many threads. */
static void run_threads(int rounds, int at_once, void *(*work)(void *))
{
    pthread_t threads[64];
    int parts = rounds * at_once;
    while (rounds--) {
        for (int i = 0; i < at_once; i++)
            pthread_create(&threads[i], NULL, work, &parts);
        for (int i = 0; i < at_once; i++)
            pthread_join(threads[i], NULL);
    }
}

static void run_floats_beside_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, stay_idle, NULL);
    in_floats(NULL);
}

static void run_crowd(void)
{
    pthread_t thread;
    for (int i = 0; i < 400; i++)
        pthread_create(&thread, NULL, stay_idle, NULL);
    puts("ready");
    fflush(stdout);
    getchar();
    in_main(seconds);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    alarm(120); /* in case a failed test leaves it behind */
    seconds = strtod(argv[2], NULL) / 1000;
    if (strcmp(argv[1], "undumpable") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    if (strcmp(argv[1], "pair") == 0 || strcmp(argv[1], "blocked") == 0)
        run_pair(argv[1][0] == 'b' ? argv : NULL);
    else if (strcmp(argv[1], "short") == 0)
        run_short_processes();
    else if (strcmp(argv[1], "crowd") == 0)
        run_crowd();
    else if (strcmp(argv[1], "many") == 0)
        run_threads(1, 64, run_part);
    else if (strcmp(argv[1], "brief") == 0)
        run_threads((int)(seconds / 0.0002), 1, run_part);
    else if (strcmp(argv[1], "bursts") == 0)
        run_threads(1, 1, run_bursts);
    else if (strcmp(argv[1], "floats") == 0)
        in_floats(NULL);
    else if (strcmp(argv[1], "floats-in-thread") == 0)
        run_threads(1, 1, in_floats);
    else if (strcmp(argv[1], "floats-in-leader") == 0)
        run_floats_beside_thread();
    else
        in_main(seconds);
    fprintf(stderr, "worked: %ld us\n", (long)worked_microseconds);
    return 0;
}
