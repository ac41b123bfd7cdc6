/* The small formats that tie debug info in several files together. All take plain bytes, and borrow them. */
#pragma once

#include "binary/dwarf/die.h"

/* Names another file, and says how to know it. */
struct debug_link {
    const char *name;
    uint32_t crc;       /* of the whole file; in .gnu_debuglink only */
    struct build_id id; /* in the other two */
};

/* .gnu_debuglink, .gnu_debugaltlink and .debug_sup. False if malformed. A supplement's own .debug_sup has no name. */
bool debug_link_parse(struct byte_span section, struct debug_link *link);
bool debug_link_parse_alt(struct byte_span section, struct debug_link *link);
bool debug_link_parse_sup(struct byte_span section, struct debug_link *link);

/* The sections of a split unit that matter here. */
enum split_part {
    SPLIT_INFO,
    SPLIT_ABBREV,
    SPLIT_STR_OFFSETS,
    SPLIT_RNGLISTS,
    SPLIT_PART_COUNT,
};

/*
 * Looks a unit up in a .dwp file's .debug_cu_index, of GNU's version 2 or DWARF's 5. If it is there, narrows `parts`
 * from the package's whole sections to the unit's contributions.
 */
MUST_USE struct error *package_index_find(struct byte_span index, uint64_t id, struct byte_span parts[SPLIT_PART_COUNT],
                                          bool *found);

/* What the range lists of a split unit are read with. Most of it comes from the skeleton. */
struct range_lists {
    struct byte_span lists;     /* the unit's part of .debug_rnglists.dwo, or before DWARF 5 of .debug_ranges */
    struct byte_span addresses; /* the unit's part of .debug_addr */
    uint64_t base;
    uint16_t version;
    uint8_t address_size;
};

/* Appends the ranges of one list, which `place` gives by its number or by its offset. */
MUST_USE struct error *range_lists_read(const struct range_lists *lists, uint64_t place, bool is_number,
                                        address_ranges *ranges);
