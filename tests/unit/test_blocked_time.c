/* Waits that were found in /proc, against the context switches that came while they were read. */
#include "collect/live/blocked_time.h"
#include "tests/support/testing.h"

enum {
    THREAD = 7,
    EVENTS_ON = 100,
    LOOKED_AT = 200,
    COPIED_AT = 300,
    END = 1000,
};

struct bare_sample {
    struct perf_event_header header;
    uint64_t id, ip;
    uint32_t pid, tid;
    uint64_t time, period, depth, address;
};

static const struct perf_event_attr attr = {.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                                           PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |
                                                           PERF_SAMPLE_CALLCHAIN};

static struct bare_sample sample_at(uint64_t time)
{
    return (struct bare_sample){{PERF_RECORD_SAMPLE, 0, sizeof(struct bare_sample)},
                                .tid = THREAD,
                                .time = time,
                                .depth = 1,
                                .address = 0x1000};
}

static void add_switch(struct blocked_time *blocked, uint64_t time, uint16_t misc)
{
    struct {
        struct perf_event_header header;
        uint32_t pid, tid;
        uint64_t time, id;
    } record = {{PERF_RECORD_SWITCH, misc, sizeof record}, .tid = THREAD, .time = time};
    blocked_time_add(blocked, &record.header);
}

static struct error *add_period(void *total, const struct perf_event_header *record)
{
    *(uint64_t *)total += ((const struct bare_sample *)record)->period;
    return NULL;
}

/* A time of 0 leaves that switch out. */
static uint64_t time_counted(uint64_t wakes_at, uint64_t blocks_at)
{
    struct blocked_time blocked = {.attr = &attr};
    struct bare_sample found = sample_at(0), sampled = sample_at(blocks_at - 1);
    blocked_time_add_found(&blocked, &found.header, (struct found_wait){EVENTS_ON, LOOKED_AT}, COPIED_AT);
    if (wakes_at)
        add_switch(&blocked, wakes_at, 0);
    if (blocks_at) {
        blocked_time_add(&blocked, &sampled.header);
        add_switch(&blocked, blocks_at, PERF_RECORD_MISC_SWITCH_OUT);
    }
    uint64_t total = 0;
    assert_null(
        blocked_time_flush(&blocked, END, true, &(struct record_sink){.context = &total, .record = add_period}));
    blocked_time_deinit(&blocked);
    return total;
}

static void a_found_wait_lasts_until_the_thread_wakes(void **state)
{
    (void)state;
    assert_int_equal(time_counted(0, 0), END - EVENTS_ON);
    assert_int_equal(time_counted(400, 0), 400 - EVENTS_ON);
    assert_int_equal(time_counted(400, 600), 400 - EVENTS_ON + END - 600);
}

static void a_thread_that_ran_meanwhile_counts_by_its_switches(void **state)
{
    (void)state;
    assert_int_equal(time_counted(250, 0), 0);
    assert_int_equal(time_counted(220, 260), END - 260);
    assert_int_equal(time_counted(120, 160), END - 160);
}

static struct error *keep_earliest(void *earliest, const struct perf_event_header *record)
{
    *(uint64_t *)earliest = MIN_OF(*(uint64_t *)earliest, ((const struct bare_sample *)record)->time);
    return NULL;
}

static void a_found_wait_gives_a_sample_at_once(void **state)
{
    (void)state;
    struct blocked_time blocked = {.attr = &attr};
    struct bare_sample found = sample_at(0);
    blocked_time_add_found(&blocked, &found.header, (struct found_wait){EVENTS_ON, LOOKED_AT}, COPIED_AT);
    uint64_t earliest = UINT64_MAX;
    assert_null(
        blocked_time_flush(&blocked, END, true, &(struct record_sink){.context = &earliest, .record = keep_earliest}));
    blocked_time_deinit(&blocked);
    assert_int_equal(earliest, EVENTS_ON + 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_found_wait_lasts_until_the_thread_wakes),
        cmocka_unit_test(a_found_wait_gives_a_sample_at_once),
        cmocka_unit_test(a_thread_that_ran_meanwhile_counts_by_its_switches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
