/* The sections that name stripped code: .eh_frame, .gnu_debugdata and Go's table. Each input is tried as all three. */
#include "binary/names/frame_bounds.h"
#include "binary/names/go_table.h"
#include "binary/names/packed_symbols.h"
#include "tests/fuzz/fuzzing.h"

enum {
    CODE_START = 0x1000,
    PLACES = 16,
    PLACE_STEP = 16
};

static void read_frames(struct byte_span bytes, size_t address_size)
{
    AUTO_VECTOR frame_bounds bounds = frame_bounds_parse(bytes, CODE_START, address_size);
    uint64_t reach = 0;
    VECTOR_EACH(range, &bounds) {
        REQUIRE(reach <= range->start && range->start < range->end);
        reach = range->end;
    }
}

static void read_go_function(const struct go_table *table, uint64_t address)
{
    struct go_function function;
    struct address_range gap = {0, UINT64_MAX};
    if (!go_table_function_at(table, address, &function, &gap)) {
        REQUIRE(gap.start <= address && address < gap.end);
        return;
    }
    REQUIRE(function.start <= address && address < function.end);
    CLEANUP(arena_deinit) struct arena arena = {0};
    struct source_function source;
    if (!go_table_describe(table, &function, &arena, &source))
        return;
    uint64_t reach = function.start;
    VECTOR_EACH(interval, &source.intervals) {
        REQUIRE(reach == interval->start && interval->start < interval->end);
        reach = interval->end;
        const struct source_frame *frame = interval->frame;
        for (; frame->caller; frame = frame->caller)
            REQUIRE(*frame->name);
        REQUIRE(frame == source.frame);
    }
    REQUIRE(reach == source.ranges.items->end && reach <= function.end);
    VECTOR_DEINIT(&source.ranges);
    VECTOR_DEINIT(&source.intervals);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct byte_span section = {bytes, size};
    read_frames(section, sizeof(uint32_t));
    read_frames(section, sizeof(uint64_t));

    CLEANUP(packed_symbols_deinit) struct packed_symbols symbols = {0};
    bool has_symbols = fuzz_succeeded(packed_symbols_read(&symbols, section));
    REQUIRE(has_symbols == (symbols.file != NULL));

    struct go_table table;
    if (!go_table_parse(&table, section))
        return 0;
    table.code_start = CODE_START;
    table.function_data = section;
    for (uint64_t i = 0; i < PLACES; i++)
        read_go_function(&table, CODE_START + i * PLACE_STEP);
    return 0;
}
