#include "collect/lookahead/tracer/scout.h"

#include "base/clock.h"
#include "base/thread.h"
#include "collect/events/open.h"

#include <errno.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

enum {
    SCOUT_TIME_SLICE = 100000, /* the least that the kernel takes */
    /* A fuse goes on firing while its thread is in the kernel, so it is looked at again soon. */
    FIRST_PATIENCE = 200000,
    /* One whose thread sleeps or waits for the CPU is kept this long, and looked at ever less often. */
    LONGEST_PATIENCE = 250000000,
    MOST_OWED_FOR_EACH_CPU = 4,
    MOST_DELAY_OF_SECOND_LOOK = 400000,
    MOST_EMPTY_LOOKS = 16,
};

/* How many periods one look stands for. */
static uint64_t periods_per_look(const struct scout *scout)
{
    return scout->empty_looks < MOST_EMPTY_LOOKS ? 1 : scout->crew->lanes.items[0]->attr->wakeup_events;
}

static void owe_fuse(struct scout *scout)
{
    scout->owed += scout->owed < MOST_OWED_FOR_EACH_CPU * scout->crew->lanes.count;
}

static void light_fuse(struct scout *scout, const struct lane *lane, pid_t tid)
{
    struct perf_event_attr attr = *lane->attr;
    attr.sample_period = periods_per_look(scout) > 1 ? RARE_FUSE_PERIOD : FUSE_PERIOD;
    attr.wakeup_events = 1;
    attr.sample_type |= PERF_SAMPLE_READ;
    attr.read_format = 0;
    attr.inherit = attr.enable_on_exec = attr.context_switch = 0;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.build_id = 0;
    int descriptor = event_open(attr, tid, (int)lane->cpu, 0);
    if (descriptor < 0 && errno == ESRCH)
        owe_fuse(scout);
    /* Where it can have no fuse, its own ticks must count. */
    for (unsigned tick = 0; descriptor < 0 && errno != ESRCH && tick < YOUNG_TICKS; tick++)
        roster_count_tick(&scout->crew->roster, tid);
    if (descriptor < 0)
        return;
    if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, lane->samplers->descriptors.items[0]) == 0 &&
        ioctl(descriptor, PERF_EVENT_IOC_REFRESH, 1) == 0)
        VECTOR_PUSH(&scout->fuses, (struct fuse){descriptor, tid, nanoseconds_now()});
    else
        close(descriptor);
}

/* On its own CPU, the scout has taken the place of the thread that it came for. */
static pid_t running_thread(struct lane *lane, uint64_t due)
{
    HOLD_LOCK(&lane->lock);
    error_destroy(lane_read(lane));
    bool was_displaced = sched_getcpu() == (int)lane->cpu && lane->switch_time >= due;
    return lane->running ? lane->running : was_displaced ? lane->last_preempted : 0;
}

/* Returns how many young threads it found, up to `most`. */
static size_t look_around(struct scout *scout, uint64_t due, size_t most)
{
    size_t found = 0, count = scout->crew->lanes.count;
    for (size_t i = 0, first = (size_t)(budget_random(&scout->crew->budget) * (double)count); i < count && found < most;
         i++) {
        struct lane *lane = scout->crew->lanes.items[(first + i) % count];
        pid_t tid = running_thread(lane, due);
        if (tid > 0 && roster_find(&scout->crew->roster, tid).ticks < YOUNG_TICKS) {
            light_fuse(scout, lane, tid);
            found++;
        }
    }
    return found;
}

static bool is_spent(struct scout *scout, const struct fuse *fuse, uint64_t age)
{
    uint64_t count;
    if (read(fuse->descriptor, &count, sizeof count) != sizeof count || count >= FUSE_PERIOD)
        return true;
    if (age < LONGEST_PATIENCE && sched_getscheduler(fuse->tid) >= 0)
        return false;
    owe_fuse(scout);
    return true;
}

/* Closes the fuses that have had their chance, and returns when to look at the others. */
static uint64_t sweep_fuses(struct scout *scout, uint64_t now)
{
    uint64_t next = UINT64_MAX;
    size_t kept = 0;
    VECTOR_EACH(fuse, &scout->fuses) {
        uint64_t age = now - fuse->lit_time;
        if (age >= FIRST_PATIENCE && is_spent(scout, fuse, age)) {
            close(fuse->descriptor);
            continue;
        }
        next = MIN_OF(next, MAX_OF(now + age, fuse->lit_time + FIRST_PATIENCE));
        scout->fuses.items[kept++] = *fuse;
    }
    scout->fuses.count = kept;
    return next;
}

static uint64_t random_time(struct crew *crew, uint64_t start, uint64_t length)
{
    return start + (uint64_t)(budget_random(&crew->budget) * (double)length);
}

/* False at the dismissal. */
static bool sleep_until(const struct crew *crew, uint64_t time)
{
    struct timespec limit = time_until(time);
    return ppoll(&(struct pollfd){crew->dismissal, POLLIN, 0}, 1, &limit, NULL) <= 0;
}

static void *run_scout(void *context)
{
    struct scout *scout = context;
    struct crew *crew = scout->crew;
    prctl(PR_SET_NAME, "hotfeed-scout");
    crew_ask_for_priority(SCOUT_TIME_SLICE);
    uint64_t period = crew->tick_period, start = nanoseconds_now(), next_sweep = UINT64_MAX;
    uint64_t look = random_time(crew, start, period), second_look = UINT64_MAX;
    while (sleep_until(crew, MIN_OF(MIN_OF(look, second_look), next_sweep))) {
        uint64_t now = nanoseconds_now();
        if (now >= look) {
            bool has_found = !crew_is_stalled(crew) && look_around(scout, look, SIZE_MAX);
            bool goes_on = has_found && scout->owed;
            second_look =
                goes_on ? random_time(crew, nanoseconds_now() + FIRST_PATIENCE, MOST_DELAY_OF_SECOND_LOOK) : UINT64_MAX;
            /* Looks that were missed, as in a suspended recorder, are not made up for. */
            start += MAX_OF((now - start) / period, periods_per_look(scout)) * period;
            scout->empty_looks = has_found ? 0 : scout->empty_looks + 1;
            look = random_time(crew, start, periods_per_look(scout) * period);
        } else if (now >= second_look) {
            size_t found = look_around(scout, second_look, scout->owed);
            scout->owed -= found;
            second_look = UINT64_MAX;
        }
        next_sweep = sweep_fuses(scout, nanoseconds_now());
    }
    VECTOR_EACH(fuse, &scout->fuses)
        close(fuse->descriptor);
    VECTOR_DEINIT(&scout->fuses);
    return NULL;
}

struct error *scout_start(struct scout *scout, struct crew *crew)
{
    *scout = (struct scout){.crew = crew};
    return crew_start_thread(&scout->thread, run_scout, scout);
}
