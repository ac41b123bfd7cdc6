#include "collect/lookahead/tracer/workbench.h"

#include "base/clock.h"
#include "base/thread.h"

#include <sys/eventfd.h>
#include <unistd.h>

enum {
    /* So much newly decoded code shows that the traces are in new parts of the program. */
    BYTES_WORTH_TENDING = 16 << 10,
    MOST_EXPLORING_TIME = 1500000,
};

/* It goes to the bottom, so that it is used only when the others are. */
static void add_workbench(struct workbench_pool *pool)
{
    struct workbench *bench = NEW(struct workbench);
    bench->emulator = emulator_create();
    emulator_prepare(bench->emulator, pool->count == 0);
    bench->capture = pool->call_chains ? NEW(struct stack_capture) : NULL;
    HOLD_LOCK(&pool->lock);
    pool->count++;
    VECTOR_RESERVE(&pool->idle, pool->count);
    memmove(pool->idle.items + 1, pool->idle.items, pool->idle.count++ * sizeof *pool->idle.items);
    pool->idle.items[0] = bench;
    pool->ran_short = false;
}

void workbench_pool_init(struct workbench_pool *pool, size_t most, bool call_chains)
{
    *pool = (struct workbench_pool){
        .most = most ? most : SIZE_MAX, .call_chains = call_chains, .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    thread_lock_init(&pool->lock);
    add_workbench(pool);
}

struct workbench *workbench_take(struct workbench_pool *pool)
{
    HOLD_LOCK(&pool->lock);
    if (pool->idle.count) {
        pool->lent++;
        return pool->idle.items[--pool->idle.count];
    }
    if (pool->lent == pool->count && pool->count < pool->most) {
        pool->ran_short = true;
        eventfd_write(pool->bell, 1);
    }
    return NULL;
}

static bool wants_tending(const struct workbench *bench)
{
    return bench->emulator->cache.size - bench->tended_size >= BYTES_WORTH_TENDING;
}

void workbench_give_back(struct workbench_pool *pool, struct workbench *bench)
{
    bool rings = wants_tending(bench);
    pthread_mutex_lock(&pool->lock);
    pool->lent--;
    VECTOR_PUSH(&pool->idle, bench);
    pthread_mutex_unlock(&pool->lock);
    if (rings)
        eventfd_write(pool->bell, 1);
}

void workbench_pool_tend(struct workbench_pool *pool)
{
    eventfd_read(pool->bell, &(eventfd_t){0});
    pthread_mutex_lock(&pool->lock);
    bool grows = pool->ran_short;
    struct workbench *bench =
        pool->idle.count && wants_tending(*VECTOR_LAST(&pool->idle)) ? pool->idle.items[--pool->idle.count] : NULL;
    pthread_mutex_unlock(&pool->lock);
    if (bench) {
        emulator_explore(bench->emulator, nanoseconds_now() + MOST_EXPLORING_TIME);
        emulator_prepare(bench->emulator, false);
        bench->tended_size = bench->emulator->cache.size;
        HOLD_LOCK(&pool->lock);
        VECTOR_PUSH(&pool->idle, bench);
    }
    if (grows)
        add_workbench(pool);
}

void workbench_pool_deinit(struct workbench_pool *pool)
{
    VECTOR_EACH(bench, &pool->idle) {
        emulator_destroy((*bench)->emulator);
        free((*bench)->capture);
        free(*bench);
    }
    VECTOR_DEINIT(&pool->idle);
    close_descriptor_at(&pool->bell);
    pthread_mutex_destroy(&pool->lock);
}
