/* The map, the heap, the interner, the buffer and the cursor. */
#include "base/buffer.h"
#include "base/cursor.h"
#include "base/heap.h"
#include "base/interner.h"
#include "tests/support/testing.h"

struct entry {
    uint64_t first, second, value;
};

static void map_agrees_with_an_array(void **state)
{
    (void)state;
    enum {
        SIDE = 24
    };
    for (uint64_t round = 0; round < 20; round++) {
        uint64_t seed = round << 32, model[SIDE][SIDE] = {0}, side = 2 + round;
        size_t count = 0;
        MAP(struct entry) map = {0};
        for (uint64_t step = 1; step < 20000; step++) {
            uint64_t first = random_next(&seed) % side, second = random_next(&seed) % side;
            uint64_t *expected = &model[first][second];
            const struct entry *found = MAP_FIND(&map, first, second);
            assert_int_equal(found ? found->value : 0, *expected);
            count -= *expected != 0;
            if (random_next(&seed) % 2) {
                MAP_REMOVE(&map, first, second);
                *expected = 0;
            } else {
                MAP_PUT(&map, first, second)->value += step;
                *expected += step;
                count++;
            }
            assert_int_equal(map.count, count);
            if (step % 1000 == 999)
                MAP_SORT(&map);
        }
        for (size_t i = 1; i < map.count; i++)
            assert_true(map.items[i - 1].first * SIDE + map.items[i - 1].second <
                        map.items[i].first * SIDE + map.items[i].second);
        MAP_DEINIT(&map);
    }
}

static void map_sorts_keys_of_any_width(void **state)
{
    (void)state;
    MAP(struct entry) map = {0};
    for (uint64_t i = 1000; i--;)
        MAP_PUT(&map, UINT64_MAX >> i * 7 % 64, i)->value = i;
    MAP_SORT(&map);
    assert_int_equal(map.count, 1000);
    for (const struct entry *entry = map.items + 1; entry < map.items + map.count; entry++) {
        assert_true(entry[-1].first != entry->first ? entry[-1].first < entry->first
                                                    : entry[-1].second < entry->second);
        assert_int_equal(MAP_FIND(&map, entry->first, entry->second)->value, entry->second);
    }
    MAP_DEINIT(&map);
}

static void interner_keeps_one_stable_copy(void **state)
{
    (void)state;
    CLEANUP(interner_deinit) struct interner interner = {0};
    assert_int_equal(interner_find(&interner, "a", 1), SIZE_MAX);
    const char *first = interner_string(&interner, "a");
    assert_int_equal(interner_add(&interner, "a\0", 2), 1);
    assert_int_equal(interner_add(&interner, NULL, 0), 2);
    for (int pass = 0; pass < 2; pass++)
        for (size_t i = 0; i < 10000; i++)
            assert_int_equal(interner_add(&interner, &i, sizeof i), 3 + i);
    assert_ptr_equal(interner_string(&interner, "a"), first);
    assert_string_equal(first, "a");
    assert_int_equal(interner_find(&interner, "", 0), 2);
}

static void cursor_reads_what_buffer_wrote(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer buffer = {0};
    buffer_u8(&buffer, 1);
    buffer_append(&buffer, "\2\3", 2);
    buffer_u32(&buffer, 0x07060504);
    buffer_uleb(&buffer, 624485);
    assert_memory_equal(buffer.items, "\1\2\3\4\5\6\7\xe5\x8e\x26", 10);
    buffer_u64(&buffer, UINT64_MAX - 1);
    buffer_string(&buffer, "name");
    for (int shift = 0; shift < 64; shift++)
        buffer_uleb(&buffer, UINT64_MAX >> shift);

    struct cursor cursor = cursor_over(buffer.items, buffer.count);
    assert_int_equal(cursor_u8(&cursor), 1);
    assert_int_equal(cursor_u16(&cursor), 0x0302);
    assert_int_equal(cursor_u32(&cursor), 0x07060504);
    assert_int_equal(cursor_uleb(&cursor), 624485);
    assert_int_equal(cursor_u64(&cursor), UINT64_MAX - 1);
    assert_string_equal(cursor_string(&cursor), "name");
    for (int shift = 0; shift < 64; shift++)
        assert_int_equal(cursor_uleb(&cursor), UINT64_MAX >> shift);
    assert_int_equal(cursor_left(&cursor), 0);
    assert_ok(cursor_check(&cursor, "it"));

    cursor = cursor_over("\x7f\xc0\xbb\x78\x3f", 5);
    assert_int_equal(cursor_sleb(&cursor), -1);
    assert_int_equal(cursor_sleb(&cursor), -123456);
    assert_int_equal(cursor_sleb(&cursor), 63);
}

static void cursor_fails_at_the_first_bad_read(void **state)
{
    (void)state;
    struct cursor cursor = cursor_over("abcdef", 6);
    cursor_u16(&cursor);
    struct cursor slice = cursor_slice(&cursor, 3);
    assert_int_equal(cursor_u32(&slice), 0);
    assert_int_equal(cursor_u8(&slice), 0);
    assert_fails_with(cursor_check(&slice, "the slice"), "the slice is damaged or cut short at byte 2");
    assert_string_equal(cursor_string(&cursor), "");
    cursor_seek(&cursor, 0);
    assert_int_equal(cursor_left(&cursor), 0);
    assert_fails_with(cursor_check(&cursor, "it"), "byte 5");

    cursor = cursor_over("abcdef", 6);
    assert_null(cursor_take_array(&cursor, UINT64_C(1) << 63, 2));
    cursor = cursor_over("\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\1", 11);
    assert_int_equal(cursor_uleb(&cursor), 0);
    assert_true(cursor.failed);
}

static void buffer_formats_any_length(void **state)
{
    (void)state;
    for (int width = 1; width < 300; width++) {
        CLEANUP(buffer_deinit) struct buffer buffer = {0};
        buffer_text(&buffer, "x");
        buffer_format(&buffer, "%*d", width, 7);
        assert_int_equal(strlen(buffer_as_string(&buffer)), width + 1);
        assert_int_equal(buffer.items[width], '7');
    }
}

static bool is_smaller(const void *a, const void *b)
{
    return *(const uint64_t *)a < *(const uint64_t *)b;
}

static void heap_gives_the_least_first(void **state)
{
    (void)state;
    CLEANUP(u64_vector_deinit) u64_vector heap = {0};
    size_t held[32] = {0};
    uint64_t seed = 1;
    for (size_t step = 0; step < 2000 || heap.count; step++) {
        if (step < 2000 && (!heap.count || random_next(&seed) % 5 < 3)) {
            uint64_t value = random_next(&seed) % COUNT_OF(held);
            held[value]++;
            HEAP_PUSH(&heap, value, is_smaller);
            continue;
        }
        size_t least = 0;
        while (least + 1 < COUNT_OF(held) && !held[least])
            least++;
        assert_int_equal(heap.items[0], least);
        held[least]--;
        HEAP_DROP_FIRST(&heap, is_smaller);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_an_array),           cmocka_unit_test(map_sorts_keys_of_any_width),
        cmocka_unit_test(interner_keeps_one_stable_copy),     cmocka_unit_test(cursor_reads_what_buffer_wrote),
        cmocka_unit_test(cursor_fails_at_the_first_bad_read), cmocka_unit_test(buffer_formats_any_length),
        cmocka_unit_test(heap_gives_the_least_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
