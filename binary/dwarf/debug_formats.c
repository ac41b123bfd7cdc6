#include "binary/dwarf/debug_formats.h"

#include <dwarf.h>

bool debug_link_parse(struct byte_span section, struct debug_link *link)
{
    struct cursor cursor = cursor_over(section.bytes, section.size);
    *link = (struct debug_link){.name = cursor_string(&cursor)};
    cursor_take(&cursor, -cursor.position % 4);
    link->crc = cursor_u32(&cursor);
    return !cursor.failed && *link->name;
}

static bool take_id(struct cursor *cursor, uint64_t size, struct debug_link *link)
{
    const void *bytes = cursor_take(cursor, size);
    if (!bytes || cursor->failed)
        return false;
    link->id = build_id_from(bytes, size);
    return true;
}

bool debug_link_parse_alt(struct byte_span section, struct debug_link *link)
{
    struct cursor cursor = cursor_over(section.bytes, section.size);
    *link = (struct debug_link){.name = cursor_string(&cursor)};
    return take_id(&cursor, cursor_left(&cursor), link);
}

bool debug_link_parse_sup(struct byte_span section, struct debug_link *link)
{
    struct cursor cursor = cursor_over(section.bytes, section.size);
    uint16_t version = cursor_u16(&cursor);
    cursor_u8(&cursor); /* whether this is the supplement */
    *link = (struct debug_link){.name = cursor_string(&cursor)};
    return version == 5 && take_id(&cursor, cursor_uleb(&cursor), link);
}

static uint64_t item_at(const uint8_t *array, uint64_t number, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, array + number * size, size);
    return value;
}

/* The row's number from 1, or 0. */
static uint64_t find_row(const uint8_t *ids, const uint8_t *rows, uint32_t slots, uint64_t id)
{
    uint64_t step = id >> 32 | 1;
    for (uint64_t tried = 0; tried < slots; tried++) {
        uint64_t slot = (id + tried * step) & (slots - 1);
        uint64_t row = item_at(rows, slot, 4);
        if (row == 0 || item_at(ids, slot, 8) == id)
            return row;
    }
    return 0;
}

static enum split_part part_of_column(uint64_t section, uint32_t version)
{
    switch (section) {
    case 1:
        return SPLIT_INFO;
    case 3:
        return SPLIT_ABBREV;
    case 6:
        return SPLIT_STR_OFFSETS;
    case 8:
        return version == 5 ? SPLIT_RNGLISTS : SPLIT_PART_COUNT;
    default:
        return SPLIT_PART_COUNT;
    }
}

struct error *package_index_find(struct byte_span index, uint64_t id, struct byte_span parts[SPLIT_PART_COUNT],
                                 bool *found)
{
    *found = false;
    struct cursor cursor = cursor_over(index.bytes, index.size);
    uint32_t version = cursor_u32(&cursor);
    uint64_t columns = cursor_u32(&cursor);
    uint64_t units = cursor_u32(&cursor);
    uint32_t slots = cursor_u32(&cursor);
    if (!cursor.failed && version != 2 && version != 5)
        return error_new("its index has the unknown version %u", version);
    const uint8_t *ids = cursor_take_array(&cursor, slots, 8);
    const uint8_t *rows = cursor_take_array(&cursor, slots, 4);
    const uint8_t *sections = cursor_take_array(&cursor, columns, 4);
    const uint8_t *offsets = cursor_take_array(&cursor, units * columns, 4);
    const uint8_t *sizes = cursor_take_array(&cursor, units * columns, 4);
    TRY(cursor_check(&cursor, "its index"));
    uint64_t row = find_row(ids, rows, slots, id);
    if (row == 0)
        return NULL;
    if (row > units)
        return error_new("its index names a row that it lacks");

    struct byte_span narrowed[SPLIT_PART_COUNT] = {0};
    for (uint64_t column = 0; column < columns; column++) {
        enum split_part part = part_of_column(item_at(sections, column, 4), version);
        uint64_t offset = item_at(offsets, (row - 1) * columns + column, 4);
        uint64_t size = item_at(sizes, (row - 1) * columns + column, 4);
        if (part == SPLIT_PART_COUNT || size == 0)
            continue;
        if (offset + size > parts[part].size)
            return error_new("its index points past the end of a section");
        narrowed[part] = (struct byte_span){parts[part].bytes + offset, size};
    }
    memcpy(parts, narrowed, sizeof narrowed);
    *found = true;
    return NULL;
}

static void read_old_list(const struct range_lists *lists, struct cursor *cursor, address_ranges *ranges)
{
    uint64_t selects_base = lists->address_size == 4 ? UINT32_MAX : UINT64_MAX;
    for (uint64_t base = lists->base;;) {
        uint64_t start = cursor_unsigned(cursor, lists->address_size);
        uint64_t end = cursor_unsigned(cursor, lists->address_size);
        if (cursor->failed || (start == 0 && end == 0))
            return;
        if (start == selects_base)
            base = end;
        else if (base != 0 || lists->base == 0) /* else the linker discarded what the base stood for */
            VECTOR_PUSH(ranges, (struct address_range){add_saturating(base, start), add_saturating(base, end)});
    }
}

static uint64_t take_indexed_address(const struct range_lists *lists, struct cursor *cursor)
{
    uint64_t number = cursor_uleb(cursor);
    if (number < lists->addresses.size / lists->address_size)
        return item_at(lists->addresses.bytes, number, lists->address_size);
    cursor_fail(cursor);
    return 0;
}

static void read_list(const struct range_lists *lists, struct cursor *cursor, address_ranges *ranges)
{
    uint64_t base = lists->base;
    bool discarded = false; /* whether the linker dropped the code that the base stood for */
    for (uint8_t kind = cursor_u8(cursor); kind != DW_RLE_end_of_list; kind = cursor_u8(cursor)) {
        struct address_range range = {0};
        switch (kind) {
        case DW_RLE_base_addressx:
        case DW_RLE_base_address:
            base = kind == DW_RLE_base_address ? cursor_unsigned(cursor, lists->address_size)
                                               : take_indexed_address(lists, cursor);
            discarded = base == 0;
            continue;
        case DW_RLE_offset_pair:
            range.start = add_saturating(base, cursor_uleb(cursor));
            range.end = add_saturating(base, cursor_uleb(cursor));
            if (discarded)
                continue;
            break;
        case DW_RLE_startx_endx:
            range.start = take_indexed_address(lists, cursor);
            range.end = take_indexed_address(lists, cursor);
            break;
        case DW_RLE_start_end:
            range.start = cursor_unsigned(cursor, lists->address_size);
            range.end = cursor_unsigned(cursor, lists->address_size);
            break;
        case DW_RLE_startx_length:
        case DW_RLE_start_length:
            range.start = kind == DW_RLE_start_length ? cursor_unsigned(cursor, lists->address_size)
                                                      : take_indexed_address(lists, cursor);
            range.end = add_saturating(range.start, cursor_uleb(cursor));
            break;
        default:
            cursor_fail(cursor);
        }
        VECTOR_PUSH(ranges, range);
    }
}

/* A table of offsets, counted from its own start, follows the section's header. */
static void seek_numbered_list(struct cursor *cursor, uint64_t number)
{
    size_t offset_size = cursor_u32(cursor) == UINT32_MAX ? 8 : 4;
    cursor_take(cursor, offset_size == 8 ? 12 : 4);
    if (number >= cursor_u32(cursor))
        cursor_fail(cursor);
    uint64_t table = cursor->position;
    cursor_take_array(cursor, number, offset_size);
    uint64_t offset = cursor_unsigned(cursor, offset_size);
    if (!cursor->failed)
        cursor_seek(cursor, add_saturating(table, offset));
}

struct error *range_lists_read(const struct range_lists *lists, uint64_t place, bool is_number, address_ranges *ranges)
{
    if (lists->address_size != 4 && lists->address_size != 8)
        return error_new("a unit has addresses of %u bytes", lists->address_size);
    struct cursor cursor = cursor_over(lists->lists.bytes, lists->lists.size);
    if (is_number)
        seek_numbered_list(&cursor, place);
    else
        cursor_seek(&cursor, place);
    if (lists->version < 5)
        read_old_list(lists, &cursor, ranges);
    else
        read_list(lists, &cursor, ranges);
    return cursor_check(&cursor, "a list of address ranges");
}
