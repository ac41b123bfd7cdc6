#include "convert/context/context_chain.h"
#include "counts/counts.h"
#include "tests/support/testing.h"

#include <string.h>

static uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 33;
}

/* Few distinct places make repeats, which are packed differently. */
static void make_path(struct path *path, uint64_t seed)
{
    static const uint64_t places[] = {0, 1, 0x1140, 0x1151, 0x2000, UINT64_C(1) << 63, PLACE_OUTSIDE};
    path->chain.count = path->branches.count = 0;
    VECTOR_PUSH(&path->chain, seed);
    for (uint64_t left = next_random(&seed) % 5; left; left--)
        VECTOR_PUSH(&path->chain, places[next_random(&seed) % COUNT_OF(places)]);
    uint64_t choices = 1 + next_random(&seed) % COUNT_OF(places);
    for (uint64_t left = next_random(&seed) % 300; left; left--) {
        uint64_t from = places[next_random(&seed) % choices];
        VECTOR_PUSH(&path->branches, (struct path_branch){from, places[next_random(&seed) % choices]});
    }
}

static void paths_survive_packing_and_add_up(void **state)
{
    (void)state;
    CLEANUP(path_set_deinit) struct path_set all = {0};
    CLEANUP(path_set_deinit) struct path_set even = {0};
    CLEANUP(path_deinit) struct path made = {0};
    CLEANUP(path_deinit) struct path unpacked = {0};
    for (uint64_t seed = 0; seed < 200; seed++) {
        make_path(&made, seed);
        path_set_add(&all, &made, 1);
        if (seed % 2 == 0)
            path_set_add(&even, &made, 4);
    }
    path_set_absorb(&even, &all);
    assert_int_equal(all.counts.count, 0);
    assert_int_equal(even.counts.count, 200);
    for (size_t i = 0; i < even.counts.count; i++) {
        path_set_read(&even, i, &unpacked);
        uint64_t seed = unpacked.chain.items[0];
        make_path(&made, seed);
        assert_int_equal(even.counts.items[i], seed % 2 ? 1 : 5);
        assert_int_equal(unpacked.chain.count, made.chain.count);
        assert_memory_equal(unpacked.chain.items, made.chain.items, made.chain.count * sizeof(uint64_t));
        assert_int_equal(unpacked.branches.count, made.branches.count);
        assert_memory_equal(unpacked.branches.items, made.branches.items,
                            made.branches.count * sizeof(struct path_branch));
    }
}

static void a_loop_packs_into_a_few_bytes(void **state)
{
    (void)state;
    CLEANUP(path_set_deinit) struct path_set set = {0};
    CLEANUP(path_deinit) struct path path = {0};
    for (uint64_t i = 0; i < 2560; i++)
        VECTOR_PUSH(&path.branches, (struct path_branch){0x1200 + i % 4 * 16, 0x1208 + i % 4 * 16});
    path_set_add(&set, &path, 1);
    assert_in_range(set.packed.entries.items[0].size, 1, 40);
}

static void recursion_is_folded(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", ""}, {"aaaa", "a"}, {"abcd", "abcd"}, {"abbcbcd", "abcd"}, {"mababa", "maba"}, {"abcabcabcx", "abcx"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(u64_vector_deinit) u64_vector frames = {0};
        for (const char *letter = cases[i][0]; *letter; letter++)
            VECTOR_PUSH(&frames, (uint64_t)*letter);
        fold_recursion(&frames);
        char folded[16] = {0};
        for (size_t at = 0; at < frames.count; at++)
            folded[at] = (char)frames.items[at];
        assert_string_equal(folded, cases[i][1]);
    }
}

enum {
    MANY_PATHS = 6000
};

static void tally_path(void *context, const struct path *path, uint64_t count)
{
    CLEANUP(path_deinit) struct path made = {0};
    make_path(&made, path->chain.items[0]);
    assert_int_equal(path->branches.count, made.branches.count);
    if (made.branches.count)
        assert_memory_equal(path->branches.items, made.branches.items,
                            made.branches.count * sizeof *made.branches.items);
    ((uint64_t *)context)[path->chain.items[0]] += count;
}

/* Returns how many paths stayed in memory. */
static size_t add_and_visit(const char *folder)
{
    CLEANUP(spill_deinit) struct spill spill = {.folder = folder};
    CLEANUP(path_deinit) struct path path = {0};
    struct path_set sets[2] = {0};
    for (uint64_t i = 0; i < (uint64_t)2 * MANY_PATHS; i++) {
        make_path(&path, i % MANY_PATHS);
        path_set_add(&sets[i / MANY_PATHS], &path, i % MANY_PATHS + 1);
        path_set_spill(&sets[i / MANY_PATHS], &spill);
    }
    path_set_absorb(&sets[0], &sets[1]);
    AUTO_FREE uint64_t *counts = memory_zeroed(MANY_PATHS, sizeof *counts);
    assert_null(path_set_visit(&sets[0], PATH_WHOLE, tally_path, counts));
    for (uint64_t i = 0; i < MANY_PATHS; i++)
        assert_int_equal(counts[i], 2 * (i + 1));
    size_t held = sets[0].counts.count;
    path_set_deinit(&sets[0]);
    return held;
}

static void many_paths_leave_memory_if_a_folder_takes_them(void **state)
{
    (void)state;
    assert_in_range(add_and_visit("."), 0, MANY_PATHS / 3);
    assert_int_equal(add_and_visit("/dev/null"), MANY_PATHS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(paths_survive_packing_and_add_up),
        cmocka_unit_test(a_loop_packs_into_a_few_bytes),
        cmocka_unit_test(many_paths_leave_memory_if_a_folder_takes_them),
        cmocka_unit_test(recursion_is_folded),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
