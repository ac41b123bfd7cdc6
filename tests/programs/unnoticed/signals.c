/* Every signal arrives once, with its details, and no other does. */
#include "harness.h"

#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

static atomic_uint received[NSIG];

static void handle(int number, void (*handler)(int, siginfo_t *, void *))
{
    struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO | SA_RESTART};
    MUST(sigaction(number, &action, NULL) == 0);
}

static void count_own_signal(int number, siginfo_t *info, void *context)
{
    (void)context;
    expect(info->si_code == SI_TKILL && info->si_pid == getpid(), "a handler got a signal that nobody sent");
    received[number]++;
}

static void raise_and_check(int number)
{
    unsigned before = received[number];
    raise(number);
    expect(received[number] == before + 1, "a raised signal was lost or doubled");
}

static void keep_raising(int number)
{
    handle(number, count_own_signal);
    while (running()) {
        burst(100);
        raise_and_check(number);
    }
}

void scenario_raise(void)
{
    keep_raising(SIGUSR1);
}

void scenario_own_urgent(void)
{
    keep_raising(SIGURG);
}

/* The recorder's choice of a tick signal goes stale again and again. */
void scenario_late_handler(void)
{
    for (int number = SIGURG; running(); number = SIGURG + SIGWINCH - number) {
        burst(3000);
        handle(number, count_own_signal);
        for (int i = 0; i < 10; i++) {
            burst(300);
            raise_and_check(number);
        }
        signal(number, SIG_DFL);
    }
}

static sigset_t set_of(int first, int second)
{
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, first);
    sigaddset(&signals, second);
    return signals;
}

/* Blocks every signal for a while, as pthread_create, posix_spawn and critical sections do. */
void scenario_late_block(void)
{
    sigset_t all, before;
    sigfillset(&all);
    handle(SIGUSR1, count_own_signal);
    for (unsigned sent = 1; running(); sent++) {
        burst(3000);
        pthread_sigmask(SIG_BLOCK, &all, &before);
        raise(SIGUSR1);
        burst(1000);
        expect(received[SIGUSR1] == sent - 1, "a blocked signal was delivered");
        pthread_sigmask(SIG_SETMASK, &before, NULL);
        expect(received[SIGUSR1] == sent, "an unblocked signal was lost or doubled");
        expect(wait_in_epoll(), "epoll_wait was interrupted");
    }
}

void scenario_signalfd(void)
{
    sigset_t signals = set_of(SIGURG, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    int descriptor = signalfd(-1, &signals, SFD_NONBLOCK);
    MUST(descriptor >= 0);
    for (int number = SIGURG; running(); number = SIGURG + SIGUSR1 - number) {
        raise(number);
        burst(200);
        struct signalfd_siginfo infos[2];
        expect(read(descriptor, infos, sizeof infos) == sizeof *infos && (int)infos->ssi_signo == number &&
                   infos->ssi_code == SI_TKILL,
               "signalfd gave other signals than were sent");
    }
}

static sem_t acknowledged;
static atomic_bool all_sent;

static void *compute_until_all_sent(void *unused)
{
    while (!all_sent)
        burst(100);
    return unused;
}

static bool await_acknowledgement(void)
{
    struct timespec limit = {.tv_sec = time(NULL) + 30};
    return sem_timedwait(&acknowledged, &limit) == 0;
}

static void acknowledge(int number, siginfo_t *info, void *context)
{
    count_own_signal(number, info, context);
    sem_post(&acknowledged);
}

void scenario_thread_kill(void)
{
    MUST(sem_init(&acknowledged, 0, 0) == 0);
    handle(SIGUSR2, acknowledge);
    pthread_t receiver = thread_start(compute_until_all_sent, NULL);
    unsigned sent = 0;
    for (; running(); sent++) {
        pthread_kill(receiver, SIGUSR2);
        expect(await_acknowledgement(), "a signal to a thread was lost");
        usleep(200);
    }
    all_sent = true;
    thread_join(receiver);
    expect(received[SIGUSR2] == sent, "a signal to a thread was lost or doubled");
}

static void check_queued(int number, siginfo_t *info, void *context)
{
    (void)context;
    expect(info->si_code == SI_QUEUE && info->si_pid == getpid(), "a queued signal lost its sender");
    expect(info->si_value.sival_int == (int)received[number]++, "a queued signal has the wrong value");
}

void scenario_queued(void)
{
    handle(SIGRTMIN, check_queued);
    pthread_t receiver = thread_start(compute_until_all_sent, NULL);
    int sent = 0;
    while (running()) {
        for (int i = 0; i < 3 && sent - (int)received[SIGRTMIN] < 100; i++)
            MUST(pthread_sigqueue(receiver, SIGRTMIN, (union sigval){.sival_int = sent++}) == 0);
        usleep(500);
    }
    for (int i = 0; i < 30000 && (int)received[SIGRTMIN] < sent; i++)
        usleep(1000);
    all_sent = true;
    thread_join(receiver);
    expect((int)received[SIGRTMIN] == sent, "a queued signal was lost or doubled");
}

static char *guarded_page;

static void open_page(int number, siginfo_t *info, void *context)
{
    (void)context;
    expect(info->si_code == SEGV_ACCERR && info->si_addr == guarded_page, "SIGSEGV has the wrong details");
    mprotect(guarded_page, 1, PROT_READ | PROT_WRITE);
    received[number]++;
}

static void count_trap(int number, siginfo_t *info, void *context)
{
    (void)context;
    expect(info->si_code == SI_KERNEL, "SIGTRAP has the wrong details");
    received[number]++;
}

/* Faults on purpose, as garbage collectors and JIT compilers do. */
void scenario_faults(void)
{
    guarded_page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    MUST(guarded_page != MAP_FAILED);
    handle(SIGSEGV, open_page);
    handle(SIGTRAP, count_trap);
    for (unsigned round = 1; running(); round++) {
        burst(100);
        unsigned stored = ++*(volatile unsigned *)guarded_page;
        mprotect(guarded_page, 1, PROT_NONE);
        burst(100);
        __asm__ volatile("int3" ::: "memory");
        expect(stored == round && received[SIGSEGV] == round && received[SIGTRAP] == round,
               "a fault was lost or doubled");
    }
}

void scenario_all_blocked(void)
{
    sigset_t all, before;
    sigfillset(&all);
    while (running()) {
        burst(200);
        MUST(pthread_sigmask(SIG_BLOCK, &all, &before) == 0);
        burst(200);
        expect(sigtimedwait(&all, NULL, &(struct timespec){0}) < 0, "a signal that nobody sent");
        MUST(pthread_sigmask(SIG_SETMASK, &before, NULL) == 0);
    }
}
