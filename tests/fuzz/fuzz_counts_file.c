/* Counts files, packed or not. Whatever is accepted can be described, and stored in a form that is accepted again. */
#include "emit/overview/recording_overview.h"
#include "tests/fuzz/fuzzing.h"

static bool add_up(const struct counts_file *file, const struct counts_sum_options *options, uint64_t times,
                   struct counts *counts)
{
    struct counts_sum *sum = counts_sum_create(options);
    bool all_added = true;
    VECTOR_EACH(entry, &file->entries)
        all_added &= fuzz_succeeded(counts_sum_add(sum, file, entry, times));
    counts_sum_finish(sum, counts);
    counts_sum_destroy(sum);
    return all_added;
}

static void check_tally(const struct tally *tally)
{
    VECTOR_EACH(range, &tally->ranges)
        REQUIRE(range->first <= range->last);
    CLEANUP(path_deinit) struct path path = {0};
    for (size_t i = 0; i < tally->paths.counts.count; i++) {
        path_set_read(&tally->paths, i, &path);
        REQUIRE(path.branches.count <= PATH_MOST_STORED_BRANCHES);
    }
}

static void store_again(const struct counts *counts)
{
    CLEANUP(counts_file_deinit) struct counts_file written = {0};
    CLEANUP(counts_file_deinit) struct counts_file read = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    CLEANUP(counts_deinit) struct counts again = {0};
    counts_file_add(&written, &(struct counts_entry){0}, counts);
    counts_file_write(&written, &bytes);
    REQUIRE(fuzz_succeeded(counts_file_open(&read, "copy", (struct byte_span){bytes.items, bytes.count})));
    REQUIRE(add_up(&read, &(struct counts_sum_options){.keeps_paths = true, .keeps_call_stacks = true}, 1, &again));
    REQUIRE(again.samples == counts->samples && again.series.count == counts->series.count);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    if (!fuzz_succeeded(counts_file_open(&file, "counts", (struct byte_span){bytes, size})))
        return 0;
    struct counts_sum_options options = {.keeps_paths = true,
                                         .keeps_call_stacks = true,
                                         .skips_off_cpu = size % 3 == 0,
                                         .forgets_pids = size % 5 == 0,
                                         .totals_only = size % 17 == 0};
    CLEANUP(counts_deinit) struct counts counts = {0};
    add_up(&file, &options, size % 7 ? 1 : UINT64_MAX / 3, &counts);
    VECTOR_EACH(tally, &counts.tallies)
        check_tally(*tally);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    CLEANUP(input_outline_deinit) struct input_outline outline = {0};
    input_outline_add_file(&outline, &file);
    recording_overview_write(&outline, &counts, size % 2, &text);
    store_again(&counts);
    return 0;
}
