#include "binary/names/frame_bounds.h"

#include "base/map.h"
#include "binary/dwarf/common_entry.h"

#include <dwarf.h>

enum {
    BASE_MASK = 0xf0
};

/* How the entries that share this common one write their addresses; DW_EH_PE_omit if they are of no use. */
static uint8_t read_address_encoding(struct cursor *cursor, size_t address_size)
{
    struct common_entry common;
    if (!common_entry_read(cursor, address_size, &common))
        return DW_EH_PE_omit;
    uint8_t base = common.pointer_encoding & BASE_MASK;
    return base == DW_EH_PE_absptr || base == DW_EH_PE_pcrel ? common.pointer_encoding : DW_EH_PE_omit;
}

static void drop_overlaps(frame_bounds *bounds)
{
    size_t kept = 0;
    VECTOR_EACH(range, bounds)
        if (!kept || range->start >= bounds->items[kept - 1].end)
            bounds->items[kept++] = *range;
    bounds->count = kept;
}

frame_bounds frame_bounds_parse(struct byte_span section, uint64_t address, size_t address_size)
{
    frame_bounds bounds = {0};
    AUTO_MAP number_map encodings = {0};
    struct cursor cursor = cursor_over(section.bytes, section.size);
    while (cursor_left(&cursor)) {
        uint64_t offset = cursor.position, size = cursor_u32(&cursor);
        struct cursor entry = cursor_slice(&cursor, size == UINT32_MAX ? cursor_u64(&cursor) : size);
        uint64_t pointer_offset = entry.position, distance = cursor_u32(&entry);
        if (entry.failed)
            continue;
        if (!distance) {
            MAP_PUT(&encodings, offset, 0)->number = read_address_encoding(&entry, address_size);
            continue;
        }
        const struct map_number *common = MAP_FIND(&encodings, pointer_offset - distance, 0);
        if (!common || common->number == DW_EH_PE_omit)
            continue;
        uint8_t encoding = (uint8_t)common->number;
        uint64_t start = encoding & DW_EH_PE_pcrel ? address + entry.position : 0;
        start += encoded_pointer_read(&entry, encoding, address_size);
        uint64_t end = start + encoded_pointer_read(&entry, encoding, address_size);
        if (!entry.failed && start && start < end)
            VECTOR_PUSH(&bounds, (struct address_range){start, end});
    }
    VECTOR_SORT_BY_KEY(&bounds);
    drop_overlaps(&bounds);
    return bounds;
}
