/* The .debug_line decoder. The input stands for the string sections too. */
#include "binary/dwarf/line_table.h"
#include "binary/elf_file.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

static struct code_region code = {.start = 0x1000, .end = UINT64_C(1) << 40};
static const struct binary binary = {.code = {.items = &code, .count = 1}};
static const struct address_range wanted[] = {{0x1000, 0x1180}, {0x11a0, 0x11a1}, {0x1200, UINT64_MAX}};

static void decode(struct line_table *table)
{
    line_spans spans = {0};
    AUTO_VECTOR line_markers markers = {0};
    if (fuzz_succeeded(line_table_spans(table, &binary, wanted, COUNT_OF(wanted), &spans, &markers))) {
        CLEANUP(arena_deinit) struct arena arena = {0};
        uint64_t reach = 0;
        VECTOR_EACH(span, &spans) {
            REQUIRE(reach <= span->start && span->start < span->end);
            reach = span->end;
            const char *path = line_table_path(table, span->file, &arena);
            REQUIRE(!path || strstr(path, table->files.items[span->file].name));
        }
    }
    VECTOR_DEINIT(&spans);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct byte_span all = {bytes, size};
    struct line_sections sections = {.line = all, .line_str = all, .str = all};
    struct line_table table;
    if (fuzz_succeeded(line_table_init(&table, &sections, 0, size % 2 ? "/src" : NULL)))
        decode(&table);
    line_table_deinit(&table);
    return 0;
}
