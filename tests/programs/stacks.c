/* Spends its time at the end of a known chain of calls: stacks MODE. Build it without frame pointers. */
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile unsigned long sink;

static int has_time_left(void)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler): in glibc this is only a system call. */
    return clock() < CLOCKS_PER_SEC / 4;
}

APART static void leaf(void)
{
    while (has_time_left())
        for (unsigned long i = 0; i < 200000; i++)
            sink += i;
}

APART static void recurse(int depth) // NOLINT(misc-no-recursion)
{
    if (depth)
        recurse(depth - 1);
    else
        leaf();
    sink++;
}

/* Its frame is found through an expression. */
APART static void with_frame_of(size_t size)
{
    _Alignas(64) volatile char aligned[64];
    volatile char *bytes = alloca(size);
    for (size_t i = 0; i < size; i++)
        bytes[i] = aligned[i % 64] = 1;
    leaf();
    sink += (unsigned long)(bytes[0] + aligned[0]);
}

/* Most of its pages are never touched. */
APART static void with_sparse_frame(void)
{
    volatile char bytes[40000];
    bytes[0] = 1;
    leaf();
    sink += (unsigned long)bytes[0];
}

APART static void handler(int signal)
{
    leaf();
    sink += (unsigned long)signal;
}

/* Through the PLT, the C library and the vDSO. */
APART static void read_clocks(void)
{
    struct timespec now;
    while (has_time_left())
        for (int i = 0; i < 10000; i++)
            sink += (unsigned long)(i % 8 ? pthread_testcancel(), 0 : clock_gettime(CLOCK_MONOTONIC, &now));
}

APART static void enter_kernel(void)
{
    while (has_time_left())
        sink += (unsigned long)getppid();
}

APART static void *in_thread(void *unused)
{
    leaf();
    sink++;
    return unused;
}

int main(int count, char **words)
{
    const char *mode = count > 1 ? words[1] : "";
    pthread_t thread;
    if (strcmp(mode, "deep") == 0)
        recurse(300);
    else if (strcmp(mode, "aligned") == 0)
        with_frame_of(1000 * (size_t)count);
    else if (strcmp(mode, "huge") == 0)
        with_frame_of(200000 * (size_t)count);
    else if (strcmp(mode, "sparse") == 0)
        with_sparse_frame();
    else if (strcmp(mode, "signal") == 0 && signal(SIGUSR1, handler) != SIG_ERR)
        raise(SIGUSR1);
    else if (strcmp(mode, "clock") == 0)
        read_clocks();
    else if (strcmp(mode, "kernel") == 0)
        enter_kernel();
    else if (strcmp(mode, "thread") == 0 && pthread_create(&thread, NULL, in_thread, NULL) == 0)
        pthread_join(thread, NULL);
    else if (strcmp(mode, "fork") == 0 && fork() > 0)
        wait(NULL);
    else
        recurse(1);
    return 0;
}
