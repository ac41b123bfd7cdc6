/* A program that checks whether anything disturbs it. Usage: unnoticed SCENARIO CPU_SECONDS
 *
 * Each scenario mixes short bursts of computing, in which a recorder takes traces, with what a stop could spoil. It
 * prints one line for each kind of fault that it saw and then exits with 1. Its length is set in CPU time, so a loaded
 * machine gives as many traces as a quiet one. With 0 seconds it runs until SIGTERM. */
#pragma once

#define _GNU_SOURCE // NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the C library reads it

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Ends the program if a step of its own setup fails. */
#define MUST(condition) ((condition) ? (void)0 : give_up(#condition))
_Noreturn void give_up(const char *step);

/* Notes a fault unless the condition holds. Safe in signal handlers; `fault` must be a literal. */
void expect(bool condition, const char *fault);

/* Whether the scenario should go on. Once false, it stays false. */
bool running(void);

/* A branchy computation of some 10 ns a round, whose result depends only on its arguments. */
uint64_t compute(uint64_t seed, unsigned rounds);

/* Computes for a random time of up to about `microseconds`, with integers or with floats. */
void burst(unsigned microseconds);

/* Waits for a millisecond; returns false if the wait was interrupted. */
bool wait_in_epoll(void);

pthread_t thread_start(void *(*function)(void *), void *argument);
void thread_join(pthread_t thread);

void scenario_results(void);
void scenario_memory(void);
void scenario_waits(void);
void scenario_waits_with_ignored_signals(void);
void scenario_alone_with_ignored_signals(void);
void scenario_parents_and_waiters(void);
void scenario_all_blocked(void);
void scenario_trace_me(void);
void scenario_transfers(void);
void scenario_locks(void);
void scenario_raise(void);
void scenario_thread_kill(void);
void scenario_queued(void);
void scenario_own_urgent(void);
void scenario_late_handler(void);
void scenario_late_block(void);
void scenario_signalfd(void);
void scenario_faults(void);
void scenario_children(void);
void scenario_thread_exits(void);
void scenario_sudden_ends(void);
void scenario_thread_exec(void);
void scenario_job_control(void);
