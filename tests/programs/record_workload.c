/* Work for the recorder to find. Each function burns CPU time, so that a loaded machine gives as many samples. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef BURN_SECONDS
#define BURN_SECONDS 0.05
#endif

static volatile unsigned long sink;
static volatile sig_atomic_t signals_seen;

static double thread_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

#define BURNER(name)                                                                                                   \
    __attribute__((noinline)) static void name(void)                                                                   \
    {                                                                                                                  \
        for (double end = thread_seconds() + BURN_SECONDS; thread_seconds() < end;)                                    \
            for (unsigned long i = 0; i < 100000; i++)                                                                 \
                sink += i * __LINE__;                                                                                  \
    }

BURNER(in_main)
BURNER(in_old_thread)
BURNER(in_old_child)
BURNER(in_new_thread)
BURNER(in_new_child)
BURNER(after_exec)

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

static void wait_for_end_of_input(void)
{
    for (char byte; read(STDIN_FILENO, &byte, 1) > 0;) {
    }
}

static void *run_thread(void *is_old)
{
    wait_for_end_of_input();
    (is_old ? in_old_thread : in_new_thread)();
    return NULL;
}

/* The old thread and child exist before the input ends, and the new ones only after. */
static int run_family(char *program)
{
    if (fork() == 0) {
        wait_for_end_of_input();
        in_old_child();
        _exit(0);
    }
    pthread_t old_thread, new_thread;
    pthread_create(&old_thread, NULL, run_thread, program);
    say("ready");
    wait_for_end_of_input();
    pthread_create(&new_thread, NULL, run_thread, NULL);
    if (fork() == 0) {
        in_new_child();
        execl(program, program, "exec", (char *)NULL);
        _exit(1);
    }
    in_main();
    pthread_join(old_thread, NULL);
    pthread_join(new_thread, NULL);
    while (wait(NULL) > 0) {
    }
    return 0;
}

static void count_signal(int number)
{
    (void)number;
    signals_seen++;
}

/* Stays busy after the first signal, so that a second would be seen. */
static int run_until_signal(void)
{
    struct sigaction action = {.sa_handler = count_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    in_main();
    say("ready");
    while (!signals_seen)
        in_main();
    for (int i = 0; i < 6; i++)
        in_main();
    printf("signals: %d\n", (int)signals_seen);
    return 9;
}

int main(int argc, char **argv)
{
    alarm(120); /* in case a failed test leaves it behind */
    if (argc > 1 && strcmp(argv[1], "exec") == 0) {
        after_exec();
        return 0;
    }
    return argc > 1 && strcmp(argv[1], "signals") == 0 ? run_until_signal() : run_family(argv[0]);
}
