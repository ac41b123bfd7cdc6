/* Counts what disturbs a process that is sent ignored signals. Usage: ignored_signals THREADS integer|floating SIGNALS
 * The kernel drops such a signal as it is sent, unless its receiver is under ptrace. The counts are printed as JSON. */
#include "computing.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum {
    MOST_THREADS = 8,
    PIPE_SIZE = 4096,
    MESSAGE = 8 * PIPE_SIZE, /* so that the writer blocks with a part of it moved */
    SIGNAL_GAP_NANOSECONDS = 20000,
};

static const int64_t hang_nanoseconds = 5000000000;
static const int ignored[] = {SIGCHLD, SIGPIPE};

/* Shared by the sender and the target. */
static struct board {
    atomic_long short_transfers, interruptions, stray_signals, hangs;
    atomic_bool finished;
    struct worker {
        atomic_int id;
        _Atomic int64_t last_seen;
    } workers[MOST_THREADS];
} *board;

static void (*compute)(long);
static long burst_rounds;
static int pipe_ends[2];

static void wait_in_epoll(int epoll)
{
    struct epoll_event event;
    board->interruptions += epoll_wait(epoll, &event, 1, 1) != 0;
}

static void transfer(void)
{
    static const char message[MESSAGE];
    board->short_transfers += write(pipe_ends[1], message, MESSAGE) != MESSAGE;
}

/* Blocking the sender's signals too would make the kernel queue them. */
static void look_for_stray_signals(void)
{
    sigset_t others, before;
    sigfillset(&others);
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        sigdelset(&others, ignored[i]);
    MUST(pthread_sigmask(SIG_BLOCK, &others, &before) == 0);
    compute(burst_rounds);
    if (sigtimedwait(&others, NULL, &(struct timespec){.tv_nsec = 100000}) > 0)
        board->stray_signals++;
    else
        board->interruptions += errno != EAGAIN;
    MUST(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    int epoll = epoll_create1(0);
    MUST(epoll >= 0);
    worker->id = gettid();
    for (unsigned round = 0; !board->finished; round++) {
        worker->last_seen = nanoseconds_on(CLOCK_MONOTONIC);
        compute(burst_rounds * (1 + round % 5));
        if (round % 8 == 0)
            wait_in_epoll(epoll);
        else if (round % 2)
            transfer();
        else
            look_for_stray_signals();
    }
    return NULL;
}

_Noreturn static void be_target(int thread_count)
{
    pthread_t threads[MOST_THREADS];
    for (int i = 1; i < thread_count; i++)
        MUST(pthread_create(&threads[i], NULL, work, &board->workers[i]) == 0);
    work(&board->workers[0]);
    for (int i = 1; i < thread_count; i++)
        MUST(pthread_join(threads[i], NULL) == 0);
    _exit(0);
}

static void pause_and_read(void)
{
    char piece[PIPE_SIZE];
    nanosleep(&(struct timespec){.tv_nsec = SIGNAL_GAP_NANOSECONDS}, NULL);
    MUST(read(pipe_ends[0], piece, sizeof piece) > 0 || errno == EAGAIN);
}

static void end_if_hung(pid_t target, const struct worker *worker)
{
    if (!board->hangs && nanoseconds_on(CLOCK_MONOTONIC) - worker->last_seen > hang_nanoseconds) {
        board->hangs++;
        kill(target, SIGKILL);
    }
}

/* To the process and to each of its threads, in turn. */
static long send_signals(pid_t target, int thread_count, long wanted)
{
    long sent = 0;
    for (long turn = 0; sent < wanted && !board->hangs; turn++) {
        const struct worker *worker = &board->workers[turn / 4 % thread_count];
        int number = ignored[turn % 2];
        if (worker->id)
            sent += (turn / 2 % 2 ? tgkill(target, worker->id, number) : kill(target, number)) == 0;
        pause_and_read();
        end_if_hung(target, worker);
    }
    return sent;
}

int main(int count, char **arguments)
{
    MUST(count == 4);
    int thread_count = (int)strtol(arguments[1], NULL, 10);
    MUST(thread_count >= 1 && thread_count <= MOST_THREADS);
    compute = strcmp(arguments[2], "floating") == 0 ? compute_floats : compute_integers;
    burst_rounds = rounds_per_millisecond(compute) / 10;
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    MUST(board != MAP_FAILED);
    for (int i = 0; i < thread_count; i++)
        board->workers[i].last_seen = nanoseconds_on(CLOCK_MONOTONIC);
    MUST(pipe(pipe_ends) == 0 && fcntl(pipe_ends[0], F_SETPIPE_SZ, PIPE_SIZE) > 0);
    MUST(fcntl(pipe_ends[0], F_SETFL, O_NONBLOCK) == 0 && prctl(PR_SET_TIMERSLACK, 1) == 0);
    MUST(signal(SIGPIPE, SIG_IGN) != SIG_ERR);

    pid_t target = fork();
    MUST(target >= 0);
    if (target == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        be_target(thread_count);
    }
    long sent = send_signals(target, thread_count, strtol(arguments[3], NULL, 10));
    board->finished = true;
    int status = 0;
    while (waitpid(target, &status, WNOHANG) == 0) {
        pause_and_read();
        end_if_hung(target, &board->workers[0]);
    }
    MUST(status == 0 || board->hangs);
    printf("{\"sent\": %ld, \"faults\": {\"short transfers\": %ld, \"EINTR\": %ld, \"stray signals\": %ld, \"hangs\": "
           "%ld}}\n",
           sent, board->short_transfers, board->interruptions, board->stray_signals, board->hangs);
    return 0;
}
