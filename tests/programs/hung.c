/* Blocks its threads in several ways, and says so. It exits with 1 if a wait is cut short that only a stop or a signal
 * ends. */
#define _GNU_SOURCE
#include <alloca.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <unistd.h>

#define NAMED __attribute__((noinline))

enum {
    IDLE_THREADS = 100
};

static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t both_locked;
static volatile int sink, choice = 3;

NAMED static void *deadlock(void *first)
{
    pthread_mutex_lock(first);
    pthread_barrier_wait(&both_locked);
    sink = pthread_mutex_lock(first == locks ? locks + 1 : locks);
    return NULL;
}

NAMED static void *idle(void *unused)
{
    sink = pause();
    return unused;
}

NAMED static int decoy(int depth)
{
    sink = depth ? decoy(depth - 1) : 0;
    return sink;
}

/* Its array lies over the return addresses that decoy() left. */
NAMED static void in_a_case(void)
{
    volatile unsigned char unwritten[2000];
    switch (choice) {
    case 0:
        sink = getpid();
        break;
    case 1:
        sink = getppid() + 1;
        break;
    case 2:
        sink = nice(0) + 2;
        break;
    case 3:
        sink = pause() + 3;
        break;
    case 4:
        sink = dup(0) + 4;
        break;
    case 5:
        sink = unwritten[sink];
        break;
    default:
        break;
    }
}

NAMED static void *over_stale_frames(void *unused)
{
    decoy(40);
    in_a_case();
    return unused;
}

NAMED static void with_alloca(void)
{
    *(volatile char *)alloca((size_t)choice * 100) = 0;
    sink = pause();
}

NAMED static void *of_variable_size(void *unused)
{
    decoy(40);
    with_alloca();
    return unused;
}

static int hold_parent(void *unused)
{
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return pause();
}

NAMED static void *uninterruptible(void *unused)
{
    static char stack[1 << 16] __attribute__((aligned(16)));
    sink = clone(hold_parent, stack + sizeof stack, CLONE_VFORK | SIGCHLD, NULL);
    return unused;
}

NAMED static void *restless(void *unused)
{
    while (usleep(2000) == 0)
        sink++;
    return unused;
}

NAMED static void await_input(void)
{
    int watcher = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    epoll_ctl(watcher, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    if (epoll_wait(watcher, &event, 1, -1) != 1)
        exit(1);
}

int main(void)
{
    pthread_t thread;
    pthread_barrier_init(&both_locked, NULL, 2);
    pthread_create(&thread, NULL, uninterruptible, NULL);
    pthread_create(&thread, NULL, deadlock, locks);
    pthread_create(&thread, NULL, deadlock, locks + 1);
    pthread_create(&thread, NULL, over_stale_frames, NULL);
    pthread_create(&thread, NULL, of_variable_size, NULL);
    pthread_create(&thread, NULL, restless, NULL);
    for (int i = 0; i < IDLE_THREADS; i++)
        pthread_create(&thread, NULL, idle, NULL);
    puts("started");
    fflush(stdout);
    await_input();
    sink = pause();
}
