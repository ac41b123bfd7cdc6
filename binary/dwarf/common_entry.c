#include "binary/dwarf/common_entry.h"

#include <dwarf.h>

enum {
    FORMAT_MASK = 0x0f
};

uint64_t encoded_pointer_read(struct cursor *cursor, uint8_t encoding, size_t address_size)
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

bool common_entry_read(struct cursor *cursor, size_t address_size, struct common_entry *entry)
{
    uint8_t version = cursor_u8(cursor);
    const char *letters = cursor_string(cursor);
    *entry = (struct common_entry){.pointer_encoding = DW_EH_PE_absptr, .has_augmentation = *letters == 'z'};
    entry->code_factor = cursor_uleb(cursor);
    entry->data_factor = (uint64_t)cursor_sleb(cursor);
    entry->return_register = version == 1 ? cursor_u8(cursor) : cursor_uleb(cursor);
    struct cursor data = cursor_slice(cursor, entry->has_augmentation ? cursor_uleb(cursor) : 0);
    for (letters += entry->has_augmentation; *letters; letters++) {
        if (*letters == 'R')
            entry->pointer_encoding = cursor_u8(&data);
        else if (*letters == 'P')
            encoded_pointer_read(&data, cursor_u8(&data), address_size);
        else if (*letters == 'L')
            cursor_u8(&data);
        else if (*letters != 'B' && *letters != 'G') /* AArch64's keys and tags; 'S' is a signal's frame */
            return false;
    }
    return (version == 1 || version == 3) && !data.failed && !cursor->failed;
}
