#include "collect/events/trial.h"

#include "base/clock.h"
#include "base/cursor.h"
#include "collect/events/open.h"
#include "collect/events/refusal.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PERIOD = 50021,
    /* A trial fails after so much work, which is worth 200 samples, and so much CPU time, for a shared counter's turn.
     */
    SPINS_OF_ROUND = 100000,
    PATIENCE_ROUNDS = 100,
    PATIENCE_MS = 30,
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
static bool ring_has_sample(const struct trial_ring *ring)
{
    uint64_t head = __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE);
    struct cursor records =
        cursor_over((const uint8_t *)ring->page + ring->page->data_offset, MIN_OF(head, ring->page->data_size));
    while (cursor_left(&records)) {
        uint32_t type = cursor_u32(&records);
        cursor_u16(&records);
        struct cursor body = cursor_slice(&records, cursor_u16(&records) - sizeof(struct perf_event_header));
        if (type == PERF_RECORD_SAMPLE && (!(ring->sample_type & PERF_SAMPLE_BRANCH_STACK) || cursor_u64(&body)))
            return true;
    }
    return false;
}

/* At a rate that does not depend on the user's, and with samples that fit a ring of one page. */
static struct planned_event for_trial(struct planned_event event)
{
    event.attr.freq = 0;
    event.attr.sample_period = PERIOD;
    event.attr.wakeup_events = 1; /* or PEBS keeps samples back until its own buffer is full */
    event.attr.sample_type &= PERF_SAMPLE_BRANCH_STACK;
    event.attr.sample_regs_user = event.attr.sample_stack_user = 0;
    return event;
}

bool trial_fires(const struct planned_event *events, size_t count)
{
    CLEANUP(rings_deinit) trial_rings rings = {0};
    for (size_t i = 0; i < count; i++) {
        struct planned_event event = for_trial(events[i]);
        struct error *error = rings_add(&rings, &event, 0);
        if (error) {
            error_destroy(error);
            return true;
        }
    }
    VECTOR_EACH(ring, &rings)
        ioctl(ring->descriptor, PERF_EVENT_IOC_ENABLE, 0);

    double end = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + (double)PATIENCE_MS / 1000;
    for (size_t round = 0; round < PATIENCE_ROUNDS || clock_seconds(CLOCK_THREAD_CPUTIME_ID) < end; round++) {
        for (volatile int spin = 0; spin < SPINS_OF_ROUND; spin++)
            continue;
        VECTOR_EACH(ring, &rings) {
            if (ring_has_sample(ring))
                return true;
        }
    }
    return false;
}

struct error *trial_sample(const struct event_plan *plan)
{
    if (trial_fires(plan->events.items, plan->events.count))
        return NULL;
    return event_explain_refusal(plan->events.items, SCOPE_OWN_PROCESS, REFUSED_BY_SILENCE);
}

struct error *trial_map_rings(const struct planned_event *event, size_t count)
{
    CLEANUP(rings_deinit) trial_rings rings = {0};
    while (rings.count < count)
        TRY(rings_add(&rings, event, TRIAL_RING_BYTES));
    return NULL;
}
