#include "base/thread.h"

#include <signal.h>

int thread_start_without_signals(struct thread *thread, void *(*run)(void *), void *context)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&thread->handle, NULL, run, context);
    thread->runs = !code;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code;
}

void thread_join(struct thread *thread)
{
    if (thread->runs)
        pthread_join(thread->handle, NULL);
    thread->runs = false;
}

void thread_lock_init(pthread_mutex_t *lock)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
    if (pthread_mutex_init(lock, &attributes) != 0) /* a kernel without such futexes */
        pthread_mutex_init(lock, NULL);
    pthread_mutexattr_destroy(&attributes);
}
