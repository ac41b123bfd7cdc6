#include "collect/events/trial.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "collect/events/probe.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PATIENCE_MS = 500 /* of CPU time, so that a loaded machine does not fail the trial */
};

struct trial_ring {
    int descriptor;
    struct perf_event_mmap_page *page;
    size_t size;
    uint64_t sample_type;
};
typedef VECTOR(struct trial_ring) trial_rings;

static void rings_deinit(trial_rings *rings)
{
    VECTOR_EACH(ring, rings) {
        munmap(ring->page, ring->size);
        close(ring->descriptor);
    }
    VECTOR_DEINIT(rings);
}

static struct error *rings_add(trial_rings *rings, const struct planned_event *event, size_t bytes)
{
    int descriptor = event_open_on_self(event->attr);
    if (descriptor < 0)
        return event_explain_refusal(event, SCOPE_OWN_PROCESS, errno);
    size_t page_size = (size_t)sysconf(_SC_PAGESIZE), size = page_size + MAX_OF(bytes, page_size);
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (page == MAP_FAILED) {
        int code = errno;
        close(descriptor);
        return event_explain_ring_refusal(size - page_size, code);
    }
    VECTOR_PUSH(rings, (struct trial_ring){descriptor, page, size, event->attr.sample_type});
    return NULL;
}

/* Nothing is consumed, so the ring never wraps. */
static bool ring_has_sample(const struct trial_ring *ring, bool with_branches)
{
    const uint64_t fixed_fields =
        PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD;
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    struct cursor records =
        cursor_over((const uint8_t *)ring->page + ring->page->data_offset, MIN_OF(head, ring->page->data_size));
    while (cursor_left(&records)) {
        uint32_t type = cursor_u32(&records);
        cursor_u16(&records);
        struct cursor body = cursor_slice(&records, cursor_u16(&records) - sizeof(struct perf_event_header));
        if (type != PERF_RECORD_SAMPLE)
            continue;
        cursor_take_array(&body, (uint64_t)__builtin_popcountll(ring->sample_type & fixed_fields), sizeof(uint64_t));
        if (!with_branches || cursor_u64(&body))
            return true;
    }
    return false;
}

struct error *trial_sample(const struct event_plan *plan)
{
    bool with_branches = plan->source == SOURCE_HARDWARE;
    CLEANUP(rings_deinit) trial_rings rings = {0};
    VECTOR_EACH(event, &plan->events) {
        if (!with_branches || (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK))
            TRY(rings_add(&rings, event, 0));
    }
    VECTOR_EACH(ring, &rings)
        ioctl(ring->descriptor, PERF_EVENT_IOC_ENABLE, 0);

    /* On a hybrid CPU only one of the events sees this thread. */
    double end = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + (double)PATIENCE_MS / 1000;
    while (clock_seconds(CLOCK_THREAD_CPUTIME_ID) < end) {
        for (volatile int spin = 0; spin < 100000; spin++)
            continue;
        VECTOR_EACH(ring, &rings) {
            if (ring_has_sample(ring, with_branches))
                return NULL;
        }
    }
    return error_detail(error_new("%s opens, but gave no %s in %d ms", plan->description,
                                  with_branches ? "branches" : "samples", PATIENCE_MS),
                        "A hypervisor or another profiler may hold the counters. -e cpu-clock needs none.");
}

struct error *trial_map_rings(const struct planned_event *event, size_t count)
{
    CLEANUP(rings_deinit) trial_rings rings = {0};
    while (rings.count < count)
        TRY(rings_add(&rings, event, TRIAL_RING_BYTES));
    return NULL;
}
