/* What a page does with inputs that are too large for it, under small budgets. */
#include "base/cursor.h"
#include "tests/support/testing.h"
#include "views/page/page_thinning.h"
#include "views/page/page_tracks.h"

enum {
    SLICE_COUNT = 1000,
    WAIT_COUNT = 4000,
    SHORT_WAIT = 10,
    LONG_WAIT = 1000000,
};

/* With one stack in each tick, and checks that all are still counted. */
static uint64_t step_within(size_t most_bytes)
{
    struct view_inputs view = {0};
    struct tally *tally = &(struct tally){.samples = 1};
    for (uint64_t time = 0; time < SLICE_COUNT; time++)
        slices_add(&view.counts.call_stacks.slices, time, 0, &tally, 1);
    struct annotation annotation = {.items = {&(struct annotated_item){.is_total = true, .weight = 1}, 1, 1}};
    struct page_model model = {.sides = {{.view = &view, .annotation = &annotation, .lanes = {&(uint64_t){0}, 1, 1}}}};
    CLEANUP(page_tracks_deinit) struct page_tracks tracks = {0};
    page_tracks_build(&tracks, &model, PAGE_SHOWN, 1, most_bytes);
    slices_deinit(&view.counts.call_stacks.slices);
    assert_int_equal(tracks.tracks.count, tracks.step > 0);
    if (!tracks.step)
        return 0;
    struct cursor groups = cursor_over(tracks.groups.items, tracks.groups.count);
    struct cursor track = cursor_over(tracks.tracks.items->items, tracks.tracks.items->count);
    const uint64_t figures[] = {1, SLICE_ALL_SAMPLES, 0, 0};
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(cursor_uleb(&track), figures[i]);
    for (uint64_t start = 0; start < SLICE_COUNT; start += tracks.step) {
        const uint64_t group[] = {start > 0, 0, tracks.step - 1, 0}, amounts[] = {start > 0, 1, 0, tracks.step};
        for (size_t i = 0; i < 4; i++) {
            assert_int_equal(cursor_uleb(&groups), group[i]);
            assert_int_equal(cursor_uleb(&track), amounts[i]);
        }
    }
    assert_int_equal(cursor_left(&groups) + cursor_left(&track), 0);
    return tracks.step;
}

static void tracks_take_the_finest_step_that_fits(void **state)
{
    (void)state;
    assert_int_equal(step_within(8000), 1);
    assert_int_equal(step_within(7999), 10);
    assert_int_equal(step_within(100), 100);
    assert_int_equal(step_within(5), 0);
}

static void too_many_slices_leave_none_also_in_a_sum(void **state)
{
    (void)state;
    CLEANUP(slices_deinit) struct slices full = {0};
    CLEANUP(slices_deinit) struct slices sum = {0};
    struct tally *tally = &(struct tally){.samples = 1};
    slices_add(&sum, 0, 0, &tally, 1);
    /* Pages that are never touched cost nothing. */
    VECTOR_RESERVE(&full.amounts, SLICES_MOST_BYTES);
    full.amounts.count = SLICES_MOST_BYTES - 2 * sizeof(struct slice);
    slices_add(&full, 0, 0, &tally, 1);
    assert_false(full.are_too_many);
    for (uint64_t time = 1; time < 3; time++)
        slices_add(&full, time, 0, &tally, 1);
    slices_absorb(&sum, &full, NULL, NULL, NULL);
    assert_true(full.are_too_many && sum.are_too_many);
    assert_int_equal(full.list.count + full.amounts.capacity + sum.list.count, 0);
}

/* Amid short waits, the thread has a long one in each of two recordings that start together. */
static void thinning_keeps_the_total_and_leaves_long_waits_in_place(void **state)
{
    (void)state;
    const struct series series = {.event = {.is_off_cpu = true}};
    struct named_stack stacks[] = {{.series = &series}, {.series = &series}};
    struct view_inputs view = {.unweighed = {stacks, 2, 2}, .stacks = {.frame_numbers = {&(uint32_t){0}, 1, 1}}};
    CLEANUP(page_model_deinit) struct page_model model = {.sides = {{.view = &view}}};
    const uint64_t long_end = WAIT_COUNT / 2 * SHORT_WAIT + LONG_WAIT;
    for (uint64_t i = 0, time = 0; i < WAIT_COUNT; i++) {
        for (size_t copy = 0; i == WAIT_COUNT / 2 && copy < 2; copy++) {
            time = long_end;
            VECTOR_PUSH(&model.samples,
                        (struct page_sample){.time = time, .weight = LONG_WAIT, .count = 1, .stack = 1});
        }
        time += SHORT_WAIT;
        VECTOR_PUSH(&model.samples, (struct page_sample){.time = time, .weight = SHORT_WAIT, .count = 1});
    }
    page_thin(&model, 1000);
    assert_int_equal(model.thinning, 5);
    assert_in_range(model.samples.count, 800, 1000);
    uint64_t weights[2] = {0}, last_end = 0;
    VECTOR_EACH(sample, &model.samples) {
        weights[sample->stack] += sample->weight;
        assert_int_equal(sample->time - sample->weight, sample->stack ? long_end - LONG_WAIT : last_end);
        last_end = sample->time;
    }
    assert_int_equal(weights[0], WAIT_COUNT * SHORT_WAIT);
    assert_int_equal(weights[1], 2 * LONG_WAIT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tracks_take_the_finest_step_that_fits),
        cmocka_unit_test(too_many_slices_leave_none_also_in_a_sum),
        cmocka_unit_test(thinning_keeps_the_total_and_leaves_long_waits_in_place),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
