#include "base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

struct loop {
    size_t count;
    parallel_body *body;
    void *context;
    atomic_size_t next;
    atomic_bool failed;
};

struct worker {
    struct loop *loop;
    size_t number, failed_index;
    struct error *error;
    pthread_t thread;
};

size_t parallel_workers(size_t jobs)
{
    cpu_set_t cpus;
    if (jobs)
        return jobs;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? (size_t)CPU_COUNT(&cpus) : 1;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct loop *loop = worker->loop;
    size_t index;
    while (!atomic_load(&loop->failed) && (index = atomic_fetch_add(&loop->next, 1)) < loop->count) {
        worker->error = loop->body(loop->context, index, worker->number);
        if (worker->error) {
            worker->failed_index = index;
            atomic_store(&loop->failed, true);
        }
    }
    return NULL;
}

struct error *parallel_for(size_t count, size_t jobs, parallel_body *body, void *context)
{
    struct loop loop = {.count = count, .body = body, .context = context};
    size_t wanted = MIN_OF(parallel_workers(jobs), count), started = 1;
    AUTO_FREE struct worker *workers = memory_zeroed(wanted, sizeof *workers);
    /* A thread that cannot start only leaves more for the others. */
    for (; started < wanted; started++) {
        workers[started] = (struct worker){.loop = &loop, .number = started};
        if (pthread_create(&workers[started].thread, NULL, work, &workers[started]) != 0)
            break;
    }
    workers[0].loop = &loop;
    work(&workers[0]);

    struct worker *first = &workers[0];
    for (size_t i = 1; i < started; i++) {
        pthread_join(workers[i].thread, NULL);
        if (workers[i].error && (!first->error || workers[i].failed_index < first->failed_index)) {
            error_destroy(first->error);
            first = &workers[i];
        } else {
            error_destroy(workers[i].error);
        }
    }
    return first->error;
}
