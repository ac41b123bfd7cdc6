/* The records of real recordings, written into a ring as the kernel would and read back by the real reader. */
#include "base/cursor.h"
#include "base/file.h"
#include "collect/live/ring.h"
#include "collect/live/tally.h"
#include "tests/support/testing.h"

struct replay {
    struct perf_event_mmap_page control;
    struct ring ring;
    struct buffer written, received;
    struct record_tally tally;
    size_t wrapped_records;
};

static struct error *receive(void *context, const struct perf_event_header *record)
{
    struct replay *replay = context;
    assert_int_equal((uintptr_t)record % 8, 0);
    buffer_append(&replay->received, record, record->size);
    record_tally_add(&replay->tally, record);
    return NULL;
}

static struct error *drain(struct replay *replay)
{
    return ring_drain(&replay->ring, &(struct record_sink){.context = replay, .record = receive});
}

static void replay_init(struct replay *replay, size_t size, uint64_t position)
{
    *replay = (struct replay){.control = {.data_head = position, .data_tail = position}};
    replay->ring = (struct ring){.control = &replay->control, .data = memory_zeroed(size, 1), .size = size};
}

static void replay_deinit(struct replay *replay)
{
    free((void *)replay->ring.data);
    buffer_deinit(&replay->written);
    buffer_deinit(&replay->received);
}

static void produce(struct replay *replay, const void *record, size_t size)
{
    size_t ring_size = replay->ring.size;
    if (replay->control.data_head - replay->control.data_tail + size > ring_size)
        assert_ok(drain(replay));
    replay->wrapped_records += replay->control.data_head % ring_size + size > ring_size;
    buffer_append(&replay->written, record, size);
    for (size_t i = replay->written.count - size; i < replay->written.count; i++)
        ((uint8_t *)replay->ring.data)[replay->control.data_head++ % ring_size] = replay->written.items[i];
}

/* Returns how many samples the file holds. */
static uint64_t replay_file(struct replay *replay, const struct buffer *file, uint64_t *seed)
{
    struct cursor whole = cursor_over(file->items, file->count);
    cursor_seek(&whole, 40);
    uint64_t offset = cursor_u64(&whole), size = cursor_u64(&whole), samples = 0;
    cursor_seek(&whole, offset);
    for (struct cursor data = cursor_slice(&whole, size); cursor_left(&data);) {
        struct cursor header = data;
        samples += cursor_u32(&header) == PERF_RECORD_SAMPLE;
        cursor_u16(&header);
        uint16_t record_size = cursor_u16(&header);
        const void *record = cursor_take(&data, record_size);
        assert_true(record && record_size);
        produce(replay, record, record_size);
        if (random_next(seed) % 16 == 0)
            assert_ok(drain(replay));
    }
    assert_ok(drain(replay));
    return samples;
}

static void real_records_come_out_as_they_went_in(void **state)
{
    (void)state;
    static const char *const names[] = {
        "lbr-amd.data", "lbr-callchain.data",   "lbr-perf6.8.data",     "lbr-skylake-pie.data",
        "hybrid.data",  "pebs-group-lost.data", "pebs-mem-weight.data", "lbr-zero-entries.data",
    };
    uint64_t seed = 1;
    size_t wrapped_records = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_FREE char *path = shared_recording(names[i]);
        CLEANUP(buffer_deinit) struct buffer file = {0};
        assert_ok(file_read(path, &file));
        for (size_t size = 8192; size <= 65536; size *= 8) {
            CLEANUP(replay_deinit) struct replay replay;
            replay_init(&replay, size, UINT64_MAX - 4095); /* so that the position itself wraps too */
            uint64_t samples = replay_file(&replay, &file, &seed);
            assert_true(samples > 0);
            assert_int_equal(replay.tally.samples, samples);
            assert_int_equal(replay.control.data_tail, replay.control.data_head);
            assert_int_equal(replay.received.count, replay.written.count);
            assert_memory_equal(replay.received.items, replay.written.items, replay.written.count);
            wrapped_records += replay.wrapped_records;
        }
    }
    assert_true(wrapped_records > 500);
}

static void losses_are_counted_wherever_the_ring_ends(void **state)
{
    (void)state;
    struct {
        struct perf_event_header header;
        uint64_t fields[2];
    } records[] = {
        {{PERF_RECORD_LOST, 0, 24}, {99, 5}},
        {{PERF_RECORD_LOST_SAMPLES, 0, 24}, {7, 99}},
        {{PERF_RECORD_THROTTLE, 0, 24}, {99, 99}},
        {{PERF_RECORD_UNTHROTTLE, 0, 24}, {99, 99}},
    };
    for (uint64_t position = 0; position < 64; position += 8) {
        CLEANUP(replay_deinit) struct replay replay;
        replay_init(&replay, 64, position);
        for (size_t i = 0; i < COUNT_OF(records); i++)
            produce(&replay, &records[i], sizeof *records);
        assert_ok(drain(&replay));
        assert_int_equal(replay.tally.lost_in_rings, 5);
        assert_int_equal(replay.tally.lost_in_hardware, 7);
        assert_int_equal(replay.tally.throttles, 1);
    }
}

static void impossible_sizes_are_errors(void **state)
{
    (void)state;
    static const uint16_t sizes[] = {0, 4, 16, UINT16_MAX};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        CLEANUP(replay_deinit) struct replay replay;
        replay_init(&replay, 64, 0);
        produce(&replay, &(struct perf_event_header){.type = PERF_RECORD_SAMPLE, .size = sizes[i]}, 8);
        assert_fails_with(drain(&replay), "damaged");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(real_records_come_out_as_they_went_in),
        cmocka_unit_test(losses_are_counted_wherever_the_ring_ends),
        cmocka_unit_test(impossible_sizes_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
