#include "harness.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

static struct {
    _Atomic(const char *) name;
    atomic_uint count;
} faults[32];

static double cpu_seconds;
static atomic_bool finished;

void give_up(const char *step)
{
    fprintf(stderr, "%s failed: %s\n", step, strerror(errno));
    _exit(2);
}

void expect(bool condition, const char *fault)
{
    for (size_t i = 0; !condition && i < COUNT_OF(faults); i++) {
        const char *name = NULL;
        if (atomic_compare_exchange_strong(&faults[i].name, &name, fault) || name == fault) {
            faults[i].count++;
            return;
        }
    }
}

static double seconds_used(int who)
{
    struct rusage usage;
    MUST(getrusage(who, &usage) == 0);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

bool running(void)
{
    if (cpu_seconds > 0 && seconds_used(RUSAGE_SELF) + seconds_used(RUSAGE_CHILDREN) > cpu_seconds)
        finished = true;
    return !finished;
}

uint64_t compute(uint64_t seed, unsigned rounds)
{
    uint64_t value = seed | 1;
    for (unsigned i = 0; i < rounds; i++) {
        value = value * 6364136223846793005U + 1442695040888963407U;
        for (volatile uint64_t steps = value >> 62; steps; steps--)
            value ^= value >> 17;
    }
    return value;
}

/* Its branches depend on a vector register, which makes the recorder stop the thread where it may. */
static uint64_t compute_in_floats(uint64_t seed, unsigned rounds)
{
    double value = 0.1 + (double)(seed % 512) / 1024;
    for (unsigned i = 0; i < rounds; i++) {
        value = 3.9 * value * (1 - value);
        for (volatile int steps = value > 0.5 ? 2 : 0; steps; steps--)
            seed += i;
    }
    return seed;
}

void burst(unsigned microseconds)
{
    static _Thread_local uint64_t state;
    state = compute(state + (uint64_t)gettid(), 2);
    unsigned rounds = 1 + (unsigned)(state >> 33) % (microseconds * 100);
    state = state >> 63 ? compute(state, rounds) : compute_in_floats(state, rounds);
}

pthread_t thread_start(void *(*function)(void *), void *argument)
{
    pthread_t thread;
    MUST(pthread_create(&thread, NULL, function, argument) == 0);
    return thread;
}

void thread_join(pthread_t thread)
{
    MUST(pthread_join(thread, NULL) == 0);
}

/* A handler would interrupt the very calls under test, so a thread of its own takes the signal. */
static void *await_termination(void *signals)
{
    int number;
    MUST(sigwait(signals, &number) == 0);
    finished = true;
    return NULL;
}

static void run_until_terminated(void)
{
    static sigset_t signals;
    sigaddset(&signals, SIGTERM);
    MUST(pthread_sigmask(SIG_BLOCK, &signals, NULL) == 0);
    pthread_detach(thread_start(await_termination, &signals));
    /* Where Yama is on, this lets a recorder attach that is not our parent. */
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    puts("ready");
    fflush(stdout);
}

static void *run_scenario(void *function)
{
    (*(void (**)(void))function)();
    return NULL;
}

/* Everything that can share one process, for the tests that kill or suspend the recorder. */
static void scenario_mixture(void)
{
    static void (*parts[])(void) = {scenario_waits, scenario_transfers, scenario_queued, scenario_raise};
    pthread_t threads[COUNT_OF(parts)];
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        threads[i] = thread_start(run_scenario, (void *)&parts[i]);
    scenario_results();
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        thread_join(threads[i]);
}

static const struct {
    const char *name;
    void (*run)(void);
} scenarios[] = {
    {"results", scenario_results},
    {"memory", scenario_memory},
    {"waits", scenario_waits},
    {"waits-with-ignored-signals", scenario_waits_with_ignored_signals},
    {"alone-with-ignored-signals", scenario_alone_with_ignored_signals},
    {"parents-and-waiters", scenario_parents_and_waiters},
    {"all-blocked", scenario_all_blocked},
    {"trace-me", scenario_trace_me},
    {"transfers", scenario_transfers},
    {"locks", scenario_locks},
    {"raise", scenario_raise},
    {"thread-kill", scenario_thread_kill},
    {"queued", scenario_queued},
    {"own-urgent", scenario_own_urgent},
    {"late-handler", scenario_late_handler},
    {"late-block", scenario_late_block},
    {"signalfd", scenario_signalfd},
    {"faults", scenario_faults},
    {"children", scenario_children},
    {"thread-exits", scenario_thread_exits},
    {"sudden-ends", scenario_sudden_ends},
    {"thread-exec", scenario_thread_exec},
    {"job-control", scenario_job_control},
    {"mixture", scenario_mixture},
};

static int report(void)
{
    for (size_t i = 0; i < COUNT_OF(faults) && faults[i].name; i++)
        printf("%s: %u\n", faults[i].name, faults[i].count);
    if (!faults[0].name)
        puts("undisturbed");
    return faults[0].name != NULL;
}

int main(int count, char **arguments)
{
    MUST(count == 3);
    if (strcmp(arguments[1], "exit") == 0) {
        burst(2000);
        return (int)strtol(arguments[2], NULL, 10);
    }
    cpu_seconds = strtod(arguments[2], NULL);
    if (cpu_seconds <= 0)
        run_until_terminated();
    for (size_t i = 0; i < COUNT_OF(scenarios); i++) {
        if (strcmp(arguments[1], scenarios[i].name) == 0) {
            scenarios[i].run();
            return report();
        }
    }
    give_up("finding the scenario");
}
