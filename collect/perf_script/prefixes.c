#include "collect/perf_script/prefixes.h"

#include "collect/perf_script/scan.h"

#include <inttypes.h>

enum {
    LEAST_ID_BYTES = 4,
    PART_BITS = 48,
    FIRST_PART = 1 << 14, /* above five levels of page tables; as many parts fit below the kernel */
};

void prefixes_rewrite(struct prefixes *prefixes, char **line, size_t *length)
{
    const char *rest = *line;
    prefixes->line.count = 0;
    for (const char *colon = rest; (colon = strstr(colon, ":0x")); colon++) {
        const char *start = colon, *end = colon + strlen(":0x");
        while (start > rest && scan_hex_digits[(uint8_t)start[-1]])
            start--;
        const char *digits = start;
        struct build_id id = build_id_take(&digits);
        uint64_t address;
        if (digits != colon || id.size < LEAST_ID_BYTES || (start > *line && !strchr(" \t/", start[-1])) ||
            !take_hex(&end, &address) || prefixes->ids.entries.count == FIRST_PART)
            continue;
        /* The kernel's addresses are apart from all others as they are. */
        if (address && !(address >> PART_BITS))
            address |= (uint64_t)(FIRST_PART + interner_add(&prefixes->ids, id.bytes, id.size)) << PART_BITS;
        buffer_append(&prefixes->line, rest, (size_t)(start - rest));
        buffer_format(&prefixes->line, "0x%" PRIx64, address);
        rest = end;
    }
    if (rest == *line)
        return;
    buffer_append(&prefixes->line, rest, *length - (size_t)(rest - *line));
    *length = prefixes->line.count;
    *line = (char *)buffer_as_string(&prefixes->line);
}

bool prefixes_next_mapping(struct prefixes *prefixes, struct record *record)
{
    if (prefixes->mapped_count == prefixes->ids.entries.count)
        return false;
    size_t number = prefixes->mapped_count++;
    const struct interned *id = &prefixes->ids.entries.items[number];
    *record = (struct record){.kind = RECORD_MAPPING,
                              .mapping = {.pid = PID_UNKNOWN,
                                          .tid = PID_UNKNOWN,
                                          .start = (uint64_t)(FIRST_PART + number) << PART_BITS,
                                          .length = UINT64_C(1) << PART_BITS,
                                          .path = "[unmapped]",
                                          .build_id.size = (uint8_t)id->size,
                                          .executable = true,
                                          .is_link_time = true}};
    memcpy(record->mapping.build_id.bytes, id->bytes, id->size);
    return true;
}

void prefixes_deinit(struct prefixes *prefixes)
{
    interner_deinit(&prefixes->ids);
    buffer_deinit(&prefixes->line);
}
