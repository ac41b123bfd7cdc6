#include "counts/file/counts_file.h"
#include "counts/file/counts_frame.h"
#include "tests/support/testing.h"

#include <errno.h>
#include <string.h>
#include <zstd.h>

static const struct counts_sum_options everything = {.keeps_paths = true, .keeps_call_stacks = true};

static struct byte_span span_of(const struct buffer *buffer)
{
    return (struct byte_span){buffer->items, buffer->count};
}

/* Of any length, so that every size of stored number comes up. */
static uint64_t any_number(uint64_t *state)
{
    uint64_t shift = random_next(state) % 64;
    return random_next(state) >> shift;
}

static void add_random_stack(struct counts *counts, const struct tally *tally, uint64_t *state)
{
    struct call_stacks *all = &counts->call_stacks;
    uint32_t depth = 1 + (uint32_t)(random_next(state) % 3);
    AUTO_FREE struct call_stack *stack = memory_zeroed(1, call_stack_size(depth));
    *stack = (struct call_stack){.series = tally->series,
                                 .program = tally->program,
                                 .depth = depth,
                                 .thread_name = call_stacks_name(all, random_next(state) % 2 ? "worker" : NULL),
                                 .pid = (int32_t)(random_next(state) % 3) - 2};
    for (size_t level = 0; level < depth; level++)
        stack->frames[level] =
            call_stacks_number(all, (struct stack_frame){.module = tally->module, .place = random_next(state) % 3});
    call_stacks_add(all, stack, (struct stack_sum){1, any_number(state)});
}

static void add_random_places(struct tally *tally, uint64_t *state)
{
    uint64_t place = random_next(state) % 2 ? random_next(state) % 8 : any_number(state) / 2, count = any_number(state);
    add_to_count(&MAP_PUT(&tally->ranges, place, place + random_next(state) % 3)->count, count);
    add_to_count(&tally->range_total, count);
    uint64_t to = random_next(state) % 4 ? any_number(state) : PLACE_OUTSIDE;
    add_to_count(&MAP_PUT(&tally->branches, place, to)->cycles, any_number(state));
    add_to_count(&MAP_PUT(&tally->addresses, place, 0)->period_sum, any_number(state));
    MAP_PUT(&tally->loads, place, count % 2)->count++;
    CLEANUP(path_deinit) struct path path = {0};
    VECTOR_PUSH(&path.chain, place);
    for (uint64_t left = count % 9; left; left--)
        VECTOR_PUSH(&path.branches, (struct path_branch){place, left % 2});
    path_set_add(&tally->paths, &path, 1);
    tally->samples++;
}

static void make_counts(struct counts *counts, uint64_t seed, size_t samples)
{
    static const char *const paths[] = {"/bin/a", "/bin/b", "/lib/c"};
    uint64_t state = hash_pair(seed, 1);
    for (size_t i = 0; i < 2; i++) {
        size_t which = (seed + i) % COUNT_OF(paths);
        struct module module = {.path = paths[which], .build_id = build_id_from(paths[which], which ? 6 : 0)};
        struct series series = {
            .event.name = paths[which], .setup = seed % 2, .samples = samples, .cpu_time = any_number(&state)};
        VECTOR_PUSH(&counts->modules, arena_copy(&counts->arena, &module, sizeof module));
        VECTOR_PUSH(&counts->series, arena_copy(&counts->arena, &series, sizeof series));
    }
    for (size_t i = 0; i < samples; i++) {
        uint64_t bits = random_next(&state);
        struct tally *tally =
            counts_tally(counts, counts->modules.items[bits & 1], bits & 2 ? counts->modules.items[0] : NULL,
                         counts->series.items[bits >> 2 & 1]);
        add_random_places(tally, &state);
        add_random_stack(counts, tally, &state);
    }
    counts->samples = 2 * samples;
    counts->dropped[seed % DROP_REASON_COUNT] = counts->losses.throttles = seed;
    AUTO_FREE char *host = string_format("host%u", (unsigned)seed);
    VECTOR_PUSH(&counts->fingerprints, (struct fingerprint){.cpu = "some CPU",
                                                            .host = arena_string(&counts->arena, host),
                                                            .usage = {.duration = 1, .measured = 1, .values = {5}}});
}

static void write_counts(const struct counts *counts, struct buffer *bytes)
{
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    counts_file_add(&file, &(struct counts_entry){.windows = 1}, counts);
    counts_file_write(&file, bytes);
}

static void write_made(uint64_t seed, size_t samples, struct buffer *bytes)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    make_counts(&counts, seed, samples);
    write_counts(&counts, bytes);
}

static struct error *add_file(struct counts_sum *sum, struct byte_span bytes, uint64_t times)
{
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    TRY(counts_file_open(&file, "file", bytes));
    VECTOR_EACH(entry, &file.entries)
        TRY(counts_sum_add(sum, &file, entry, times));
    return NULL;
}

static void add_made(struct counts_sum *sum, uint64_t seed, size_t samples, uint64_t times)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    write_made(seed, samples, &bytes);
    assert_ok(add_file(sum, span_of(&bytes), times));
}

static void assert_sum_is(struct counts_sum *sum, const struct counts *expected)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    CLEANUP(buffer_deinit) struct buffer found = {0};
    CLEANUP(buffer_deinit) struct buffer wanted = {0};
    counts_sum_finish(sum, &counts);
    write_counts(&counts, &found);
    write_counts(expected, &wanted);
    assert_int_equal(found.count, wanted.count);
    assert_memory_equal(found.items, wanted.items, found.count);
}

static void a_sum_is_what_absorbing_gives_in_the_other_order(void **state)
{
    (void)state;
    struct counts_sum *sum = counts_sum_create(&everything);
    for (uint64_t round = 0; round < 30; round++) {
        CLEANUP(counts_deinit) struct counts expected = {0};
        for (uint64_t seed = round; seed < round + 4; seed++)
            add_made(sum, seed, round * 7, seed % 4);
        for (uint64_t seed = round + 4; seed-- > round;) {
            for (uint64_t times = seed % 4; times; times--) {
                struct counts one = {0};
                make_counts(&one, seed, round * 7);
                counts_absorb(&expected, &one);
            }
        }
        assert_sum_is(sum, &expected);
    }
    counts_sum_destroy(sum);
}

static void sums_saturate_and_fingerprints_stay_few(void **state)
{
    (void)state;
    struct counts_sum *sum = counts_sum_create(&(struct counts_sum_options){.totals_only = true});
    for (uint64_t seed = 0; seed < 200; seed++)
        add_made(sum, seed, 4, 1);
    CLEANUP(counts_deinit) struct counts counts = {0};
    counts_sum_finish(sum, &counts);
    assert_int_equal(counts.samples, 1600);
    assert_true(counts.tallies.items[0]->samples && !counts.tallies.items[0]->ranges.count);
    assert_int_equal(counts.fingerprints.count, 1);
    assert_null(counts.fingerprints.items->host);
    assert_string_equal(counts.fingerprints.items->cpu, "some CPU");
    assert_int_equal(counts.fingerprints.items->usage.values[USAGE_CPU_TIME], 1000);
    counts_deinit(&counts);
    add_made(sum, 1, 4, UINT64_MAX / 2);
    counts_sum_finish(sum, &counts);
    assert_int_equal(counts.samples, UINT64_MAX);
    counts_sum_destroy(sum);
}

static void the_index_keeps_labels_times_and_windows(void **state)
{
    (void)state;
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    CLEANUP(counts_file_deinit) struct counts_file read = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    struct label labels[] = {{"service", "a \"b\"\n"}, {"host", ""}};
    counts_file_add(&file,
                    &(struct counts_entry){.labels = {labels, 2, 2}, .start = 5, .end = UINT64_MAX, .windows = 3},
                    &(struct counts){0});
    counts_file_copy(&file, file.entries.items);
    VECTOR_PUSH(&file.merged, (struct window_id){{9}});
    VECTOR_PUSH(&file.merged, (struct window_id){{2}});
    counts_file_write(&file, &bytes);
    assert_ok(counts_file_open(&read, "file", span_of(&bytes)));
    assert_true(read.entries.count == 2 && read.merged.count == 2 && read.merged.items[0].bytes[0] == 2);
    const struct counts_entry *entry = VECTOR_LAST(&read.entries);
    assert_true(entry->start == 5 && entry->end == UINT64_MAX && entry->windows == 3 && entry->labels.count == 2);
    assert_string_equal(entry->labels.items[0].name, "host");
    assert_string_equal(entry->labels.items[1].value, "a \"b\"\n");
}

static void damage_is_found_or_changes_nothing(void **state)
{
    (void)state;
    CLEANUP(counts_deinit) struct counts counts = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    make_counts(&counts, 1, 5);
    write_counts(&counts, &bytes);
    struct counts_sum *sum = counts_sum_create(&everything);
    for (size_t at = 0; at < bytes.count; at++) {
        assert_fails_with(add_file(sum, (struct byte_span){bytes.items, at}, 1), "cut short");
        bytes.items[at] ^= (uint8_t)(1 << at % 8);
        struct error *error = add_file(sum, span_of(&bytes), 1);
        bytes.items[at] ^= (uint8_t)(1 << at % 8);
        if (!error)
            assert_sum_is(sum, &counts);
        error_destroy(error);
    }
    assert_sum_is(sum, &(struct counts){0});
    counts_sum_destroy(sum);
}

/* Behind the checksums, as from a faulty writer. */
static void wrong_content_adds_nothing_or_can_be_stored_again(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer packed = {0};
    write_made(2, 12, &packed);
    uint8_t plain[8192], changed[sizeof plain];
    size_t size = ZSTD_decompress(plain, sizeof plain, packed.items, packed.count), refused = 0;
    assert_false(ZSTD_isError(size));
    struct counts_sum *sum = counts_sum_create(&everything);
    uint64_t random = 7;
    for (size_t at = 0; at < size; at++) {
        memcpy(changed, plain, size);
        changed[at] = (uint8_t)any_number(&random);
        struct error *error = add_file(sum, (struct byte_span){changed, size}, 1);
        CLEANUP(counts_deinit) struct counts counts = {0};
        counts_sum_finish(sum, &counts);
        if (error) {
            refused++;
            assert_true(!counts.modules.count && !counts.samples && !counts.tallies.count);
        } else {
            packed.count = 0;
            write_counts(&counts, &packed);
            assert_ok(add_file(sum, span_of(&packed), 0));
        }
        error_destroy(error);
    }
    assert_in_range(refused, size / 4, size - 1);
    counts_sum_destroy(sum);
}

static void bombs_are_refused_but_regular_counts_are_not(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer zeros = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    buffer_zeros(&zeros, 1 << 20);
    uint8_t bomb[1024];
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, bomb, sizeof bomb, zeros.items, zeros.count);
    ZSTD_freeCCtx(context);
    struct counts_file file;
    assert_fails_with(counts_file_open(&file, "file", (struct byte_span){bomb, size}), "more than 100 times");
    size = ZSTD_compress(bomb, sizeof bomb, zeros.items, 100, 1);
    assert_fails_with(counts_file_open(&file, "file", (struct byte_span){bomb, size}), "lacks its checksum");

    struct byte_span frame;
    counts_frame_pack(span_of(&zeros), &bytes);
    assert_ok(counts_frame_find(span_of(&bytes), &frame));
    assert_ok(counts_frame_unpack(frame, &zeros));
    assert_int_equal(zeros.count, 1 << 20);

    const uint8_t endless_loop[] = {0, 0xff, 0xff, 0xff, 0x7f, 0xff, 0xff, 0xff, 0x7f}, short_loop[] = {0, 9, 9};
    assert_false(path_is_well_packed(endless_loop, sizeof endless_loop));
    assert_true(path_is_well_packed(short_loop, sizeof short_loop));
}

static void a_newer_version_is_no_damage(void **state)
{
    (void)state;
    static const uint8_t index[] = "hotfeed counts\n\0\2";
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    counts_frame_pack((struct byte_span){index, sizeof index}, &bytes);
    struct counts_file file;
    struct error *error = counts_file_open(&file, "file", span_of(&bytes));
    assert_true(error && error->system_code == ENOTSUP);
    assert_fails_with(error, "version 2");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sum_is_what_absorbing_gives_in_the_other_order),
        cmocka_unit_test(sums_saturate_and_fingerprints_stay_few),
        cmocka_unit_test(the_index_keeps_labels_times_and_windows),
        cmocka_unit_test(damage_is_found_or_changes_nothing),
        cmocka_unit_test(wrong_content_adds_nothing_or_can_be_stored_again),
        cmocka_unit_test(bombs_are_refused_but_regular_counts_are_not),
        cmocka_unit_test(a_newer_version_is_no_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
