/* Debug links, the index of a .dwp file and range lists. Each parser gets the whole input. */
#include "binary/dwarf/debug_formats.h"
#include "tests/fuzz/fuzzing.h"

#include <string.h>

enum {
    INDEX_HEADER_BYTES = 16
};

static void parse_links(struct byte_span all)
{
    bool (*const parsers[])(struct byte_span, struct debug_link *) = {debug_link_parse, debug_link_parse_alt,
                                                                      debug_link_parse_sup};
    for (size_t i = 0; i < COUNT_OF(parsers); i++) {
        struct debug_link link;
        if (parsers[i](all, &link))
            REQUIRE(strlen(link.name) < all.size && link.id.size <= sizeof link.id.bytes);
    }
}

static void find_unit(struct byte_span index, uint64_t id)
{
    static const uint8_t section[1 << 16];
    struct byte_span parts[SPLIT_PART_COUNT];
    for (size_t i = 0; i < SPLIT_PART_COUNT; i++)
        parts[i] = (struct byte_span){section, sizeof section};
    bool found = false;
    if (!fuzz_succeeded(package_index_find(index, id, parts, &found)))
        return;
    for (size_t i = 0; i < SPLIT_PART_COUNT; i++)
        REQUIRE(!parts[i].size || (size_t)(parts[i].bytes - section) + parts[i].size <= sizeof section);
}

static void read_ranges(struct byte_span all, uint16_t version, uint8_t address_size, bool is_number)
{
    struct range_lists lists = {.lists = all,
                                .addresses = all,
                                .base = all.size % 2 * 0x1000,
                                .version = version,
                                .address_size = address_size};
    address_ranges ranges = {0};
    if (fuzz_succeeded(range_lists_read(&lists, 0, is_number, &ranges)))
        REQUIRE(ranges.count <= all.size);
    VECTOR_DEINIT(&ranges);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct byte_span all = {bytes, size};
    parse_links(all);
    struct cursor ids = cursor_over(bytes, size);
    cursor_take(&ids, INDEX_HEADER_BYTES);
    for (int slot = 0; slot < 2; slot++)
        find_unit(all, cursor_u64(&ids));
    for (uint8_t address_size = 4; address_size <= 8; address_size += 4) {
        read_ranges(all, 4, address_size, false);
        read_ranges(all, 5, address_size, false);
        read_ranges(all, 5, address_size, true);
    }
    return 0;
}
