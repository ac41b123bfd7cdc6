#include "collect/lookahead/tracer/clock_event.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
    RING_BYTES = 2 * PAGE_BYTES,
    MEASURING_PERIOD = 100000,
    MEASURED_TICKS = 7,
    ASSUMED_TICK_COST = 5000,
    LEAST_INTERRUPTION = 500,
};

int clock_event_init(struct clock_event *event, pid_t tid, uint64_t period, int signal)
{
    struct perf_event_attr attr = {
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof attr,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = period,
        .sample_type = PERF_SAMPLE_TIME,
        .disabled = 1,
        .exclude_kernel = 1,
        .exclude_hv = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
    int descriptor = (int)syscall(SYS_perf_event_open, &attr, tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
    *event = (struct clock_event){.descriptor = descriptor};
    if (descriptor < 0)
        return errno;
    void *memory = mmap(NULL, RING_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (memory != MAP_FAILED)
        event->ring = (struct ring){.control = memory, .data = (uint8_t *)memory + PAGE_BYTES, .size = PAGE_BYTES};
    struct f_owner_ex owner = {F_OWNER_TID, tid};
    if (signal && (fcntl(descriptor, F_SETOWN_EX, &owner) != 0 || fcntl(descriptor, F_SETSIG, signal) != 0 ||
                   fcntl(descriptor, F_SETFL, O_ASYNC) != 0))
        return errno;
    return 0;
}

bool clock_event_arm(const struct clock_event *event)
{
    return ioctl(event->descriptor, PERF_EVENT_IOC_REFRESH, 1) == 0;
}

void clock_event_disarm(const struct clock_event *event)
{
    ioctl(event->descriptor, PERF_EVENT_IOC_DISABLE, 0);
}

bool clock_event_sent(const struct clock_event *event, const siginfo_t *signal)
{
    return (signal->si_signo == SIGURG || signal->si_signo == SIGWINCH) &&
           (signal->si_code == POLL_HUP || signal->si_code == POLL_IN) && signal->si_fd == event->descriptor;
}

uint64_t clock_event_time(const struct clock_event *event)
{
    if (!event->ring.control || !__atomic_load_n(&event->ring.control->data_head, __ATOMIC_ACQUIRE))
        return 0;
    const struct perf_event_header *first = (const void *)event->ring.data;
    return first->type == PERF_RECORD_SAMPLE ? *(const uint64_t *)(first + 1) : 0;
}

void clock_event_deinit(struct clock_event *event)
{
    if (event->ring.control)
        munmap(event->ring.control, RING_BYTES);
    close_descriptor_at(&event->descriptor);
    *event = (struct clock_event){.descriptor = -1};
}

/* A loop that only reads the clock sees each interrupt as a gap. The median leaves out those with other causes. */
uint64_t clock_event_measure_cost(void)
{
    CLEANUP(clock_event_deinit) struct clock_event event;
    if (clock_event_init(&event, 0, MEASURING_PERIOD, 0) != 0 || ioctl(event.descriptor, PERF_EVENT_IOC_ENABLE, 0) != 0)
        return ASSUMED_TICK_COST;
    CLEANUP(u64_vector_deinit) u64_vector gaps = {0};
    VECTOR_RESERVE(&gaps, MEASURED_TICKS);
    uint64_t last = nanoseconds_now(), end = last + (uint64_t)2 * MEASURED_TICKS * MEASURING_PERIOD;
    while (gaps.count < MEASURED_TICKS && last < end) {
        uint64_t now = nanoseconds_now();
        if (now - last > LEAST_INTERRUPTION && now - last < MEASURING_PERIOD / 2)
            VECTOR_PUSH(&gaps, now - last);
        last = now;
    }
    u64_vector_sort_unique(&gaps);
    return gaps.count ? gaps.items[gaps.count / 2] : ASSUMED_TICK_COST;
}
