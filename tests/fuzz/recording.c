#include "emit/overview/recording_overview.h"
#include "tests/fuzz/fuzzing.h"

static void check_counts(const struct recording_info *info, const struct counts *counts)
{
    uint64_t samples = counts->samples, branch_entries = counts->branch_entries;
    /* Time off the CPU is summed only in its series. */
    VECTOR_EACH(series, &counts->series) {
        samples += (*series)->event.is_off_cpu ? (*series)->samples : 0;
        branch_entries += (*series)->event.is_off_cpu ? (*series)->branch_entries : 0;
    }
    REQUIRE(samples == info->samples && branch_entries == info->branch_entries);
    for (enum drop_reason reason = 0; reason < DROP_REASON_COUNT; reason++) {
        struct drop_description drop = counts_describe_drop(counts, reason);
        REQUIRE(drop.count <= drop.out_of);
    }
    VECTOR_EACH(tally, &counts->tallies) {
        uint64_t total = 0;
        VECTOR_EACH(range, &(*tally)->ranges) {
            REQUIRE(range->first <= range->last);
            total += range->count;
        }
        REQUIRE(total == (*tally)->range_total);
    }
}

void fuzz_recording(const uint8_t *bytes, size_t size)
{
    struct input *input = NULL;
    struct recording *recording = NULL;
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(counts_deinit) struct counts counts = {0};
    struct counts_request request = {.keeps_paths = size % 4 < 2, .keeps_call_stacks = size % 8 < 4};
    CLEANUP(trust_deinit) struct trust trust = {0};
    if (fuzz_succeeded(input_open_memory("input", bytes, size, &input)) &&
        fuzz_succeeded(recording_open(input, &warnings, &recording)) &&
        fuzz_succeeded(trust_assess(&trust, recording, &request, &counts))) {
        check_counts(recording_info(recording), &counts);
        CLEANUP(buffer_deinit) struct buffer text = {0};
        CLEANUP(input_outline_deinit) struct input_outline outline = {0};
        input_outline_add(&outline, recording_info(recording), trust);
        trust = (struct trust){0};
        recording_overview_write(&outline, &counts, size % 2, &text);
    }
    recording_destroy(recording);
    input_destroy(input);
}
