/* Blocking calls run to their end. */
#include "harness.h"

#include <errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const struct timespec one_millisecond = {.tv_nsec = 1000000};

bool wait_in_epoll(void)
{
    struct epoll_event event;
    int epoll = epoll_create1(0);
    bool timed_out = epoll_wait(epoll, &event, 1, 1) == 0;
    close(epoll);
    return timed_out;
}

static bool wait_in_nanosleep(void)
{
    return nanosleep(&one_millisecond, NULL) == 0;
}

static bool wait_in_poll(void)
{
    return poll(NULL, 0, 1) == 0;
}

static bool wait_in_sigtimedwait(void)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPWR);
    return sigtimedwait(&signals, NULL, &one_millisecond) < 0 && errno == EAGAIN;
}

static bool wait_in_futex(void)
{
    uint32_t word = 0;
    return syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &one_millisecond) < 0 && errno == ETIMEDOUT;
}

static struct waiter {
    bool (*times_out)(void);
    const char *fault;
    pthread_t thread;
} waiters[] = {
    {.times_out = wait_in_epoll, .fault = "epoll_wait was interrupted"},
    {.times_out = wait_in_nanosleep, .fault = "nanosleep was interrupted"},
    {.times_out = wait_in_poll, .fault = "poll was interrupted"},
    {.times_out = wait_in_sigtimedwait, .fault = "sigtimedwait was interrupted"},
    {.times_out = wait_in_futex, .fault = "futex was interrupted"},
};

static long nanoseconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *keep_waiting(void *argument)
{
    const struct waiter *waiter = argument;
    while (running()) {
        burst(400);
        long start = nanoseconds_now();
        bool timed_out = waiter->times_out();
        expect(timed_out && nanoseconds_now() - start >= one_millisecond.tv_nsec, waiter->fault);
    }
    return NULL;
}

/* The kernel discards an ignored signal as it is sent, unless its receiver is being traced. */
static void send_ignored_signals(void)
{
    static const int numbers[] = {SIGCHLD, SIGWINCH, SIGPIPE, SIGURG};
    for (size_t i = 0; running(); i++) {
        pthread_kill(waiters[i % COUNT_OF(waiters)].thread, numbers[i % COUNT_OF(numbers)]);
        if (i % 7 == 0)
            kill(getpid(), numbers[i % COUNT_OF(numbers)]);
        usleep(400);
    }
}

static void run_waiters(void (*meanwhile)(void))
{
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        waiters[i].thread = thread_start(keep_waiting, &waiters[i]);
    if (meanwhile)
        meanwhile();
    for (size_t i = 0; i < COUNT_OF(waiters); i++)
        thread_join(waiters[i].thread);
}

void scenario_waits(void)
{
    run_waiters(NULL);
}

void scenario_waits_with_ignored_signals(void)
{
    signal(SIGPIPE, SIG_IGN);
    run_waiters(send_ignored_signals);
}

static void *compute_while_children_end(void *unused)
{
    while (running()) {
        pid_t child = fork();
        if (child == 0) {
            usleep(500);
            _exit(0);
        }
        while (waitpid(child, NULL, WNOHANG) == 0)
            burst(300);
    }
    return unused;
}

static void be_two_parents(void)
{
    pthread_t other = thread_start(compute_while_children_end, NULL);
    compute_while_children_end(NULL);
    thread_join(other);
}

/* SIGCHLD is ignored, but would wake a waiter if the parent were traced as it came. */
void scenario_parents_and_waiters(void)
{
    run_waiters(be_two_parents);
}

/* Several times what a pipe or a socket holds, so that both ends block with part of a message moved. */
enum {
    MESSAGE = 512 * 1024,
    PIECE = 32 * 1024
};

static void *write_whole_messages(void *descriptor)
{
    static const char message[MESSAGE];
    while (running()) {
        burst(600);
        expect(write(*(int *)descriptor, message, MESSAGE) == MESSAGE, "short write");
    }
    close(*(int *)descriptor);
    return NULL;
}

static void *read_pieces(void *descriptor)
{
    char piece[PIECE];
    ssize_t size;
    while ((size = read(*(int *)descriptor, piece, PIECE)) > 0)
        burst(30);
    expect(size == 0, "read failed");
    return NULL;
}

static void *send_pieces(void *descriptor)
{
    static const char piece[PIECE];
    while (running()) {
        for (size_t sent = 0; sent < MESSAGE; sent += PIECE) {
            burst(30);
            expect(write(*(int *)descriptor, piece, PIECE) == PIECE, "short send");
        }
    }
    close(*(int *)descriptor);
    return NULL;
}

static void *receive_whole_messages(void *descriptor)
{
    static char message[MESSAGE];
    ssize_t size;
    while ((size = recv(*(int *)descriptor, message, MESSAGE, MSG_WAITALL)) != 0) {
        expect(size == MESSAGE, "short MSG_WAITALL read");
        burst(600);
    }
    return NULL;
}

void scenario_transfers(void)
{
    int ends[2], sockets[2];
    MUST(pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    pthread_t threads[] = {thread_start(write_whole_messages, &ends[1]), thread_start(read_pieces, &ends[0]),
                           thread_start(send_pieces, &sockets[0]), thread_start(receive_whole_messages, &sockets[1])};
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        thread_join(threads[i]);
}

static _Noreturn void read_and_pester(int descriptor)
{
    char piece[PIECE];
    while (read(descriptor, piece, PIECE) > 0) {
        kill(getppid(), SIGWINCH);
        usleep(20);
    }
    _exit(0);
}

/* A process of one thread is the kind that may be stopped whatever signals it gets. */
void scenario_alone_with_ignored_signals(void)
{
    static const char message[MESSAGE / 4];
    int ends[2];
    MUST(pipe(ends) == 0);
    if (fork() == 0) {
        close(ends[1]);
        read_and_pester(ends[0]);
    }
    while (running()) {
        burst(600);
        expect(write(ends[1], message, sizeof message) == sizeof message, "short write");
        burst(100);
        expect(wait_in_epoll(), "epoll_wait was interrupted");
    }
    close(ends[1]);
    wait(NULL);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned long guarded_count;
static atomic_ulong true_count;

static void *contend(void *unused)
{
    while (running()) {
        pthread_mutex_lock(&lock);
        unsigned long before = guarded_count;
        burst(50);
        guarded_count = before + 1;
        pthread_mutex_unlock(&lock);
        true_count++;
        burst(50);
    }
    return unused;
}

void scenario_locks(void)
{
    pthread_t threads[4];
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        threads[i] = thread_start(contend, NULL);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        thread_join(threads[i]);
    expect(guarded_count == true_count, "a lock did not exclude");
}
