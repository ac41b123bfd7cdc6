#include "binary/names/frame_bounds.h"

#include "base/cursor.h"
#include "base/map.h"

#include <dwarf.h>

enum {
    FORMAT_MASK = 0x0f,
    BASE_MASK = 0xf0,
};

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, size_t address_size)
{
    switch (encoding & FORMAT_MASK) {
    case DW_EH_PE_absptr:
        return cursor_unsigned(cursor, address_size);
    case DW_EH_PE_uleb128:
        return cursor_uleb(cursor);
    case DW_EH_PE_sleb128:
        return (uint64_t)cursor_sleb(cursor);
    case DW_EH_PE_udata2:
        return cursor_u16(cursor);
    case DW_EH_PE_sdata2:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

/* How the entries that share this common one write their addresses; DW_EH_PE_omit if they are of no use. */
static uint8_t read_common_entry(struct cursor *entry, size_t address_size)
{
    uint8_t version = cursor_u8(entry), encoding = DW_EH_PE_absptr;
    const char *augmentation = cursor_string(entry);
    if (*augmentation != 'z')
        return *augmentation || entry->failed ? DW_EH_PE_omit : encoding;
    /* A signal's trampoline has an entry that starts one byte early, within another instruction. */
    if (strchr(augmentation, 'S'))
        return DW_EH_PE_omit;
    cursor_uleb(entry); /* the alignment of code */
    cursor_sleb(entry); /* and of data */
    if (version == 1)   /* the return address's register */
        cursor_u8(entry);
    else
        cursor_uleb(entry);
    cursor_uleb(entry); /* the size of what follows */
    for (const char *letter = augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            encoding = cursor_u8(entry);
        else if (*letter == 'L')
            cursor_u8(entry);
        else if (*letter == 'P')
            read_encoded(entry, cursor_u8(entry), address_size);
    }
    bool is_known = (encoding & BASE_MASK) == DW_EH_PE_absptr || (encoding & BASE_MASK) == DW_EH_PE_pcrel;
    return is_known && !entry->failed ? encoding : DW_EH_PE_omit;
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
            MAP_PUT(&encodings, offset, 0)->number = read_common_entry(&entry, address_size);
            continue;
        }
        const struct map_number *common = MAP_FIND(&encodings, pointer_offset - distance, 0);
        if (!common || common->number == DW_EH_PE_omit)
            continue;
        uint8_t encoding = (uint8_t)common->number;
        uint64_t start = encoding & DW_EH_PE_pcrel ? address + entry.position : 0;
        start += read_encoded(&entry, encoding, address_size);
        uint64_t end = start + read_encoded(&entry, encoding, address_size);
        if (!entry.failed && start && start < end)
            VECTOR_PUSH(&bounds, (struct address_range){start, end});
    }
    VECTOR_SORT_BY_KEY(&bounds);
    drop_overlaps(&bounds);
    return bounds;
}
