/* The layout is that of DWARF 5, section 7.3.5. GNU's version 2, for DWARF 4, differs only in having no range lists. */
#include "fleet/store/debug_package.h"

#include "base/buffer.h"
#include "binary/dwarf/split_unit.h"
#include "fleet/store/scratch_file.h"

#include <elf.h>

enum {
    STRINGS = SPLIT_PART_COUNT,
    INDEX,
    NAMES,
    SECTION_COUNT,
    COPIED_COUNT = STRINGS + 1,
};

static const struct {
    const char *name;
    uint32_t column;
} SECTIONS[SECTION_COUNT] = {
    [SPLIT_INFO] = {".debug_info.dwo", 1},
    [SPLIT_ABBREV] = {".debug_abbrev.dwo", 3},
    [SPLIT_STR_OFFSETS] = {".debug_str_offsets.dwo", 6},
    [SPLIT_RNGLISTS] = {".debug_rnglists.dwo", 8},
    [STRINGS] = {".debug_str.dwo", 0},
    [INDEX] = {".debug_cu_index", 0},
    [NAMES] = {".shstrtab", 0},
};

struct row {
    uint64_t id;
    uint32_t offsets[COPIED_COUNT], sizes[COPIED_COUNT];
};

struct package {
    const struct debug_parts *parts;
    int descriptor;
    struct row *rows;
    uint32_t version;
    uint64_t starts[SECTION_COUNT], sizes[SECTION_COUNT];
};

static struct byte_span content_of(const struct split_unit *unit, size_t section)
{
    return section == STRINGS ? section_file_find(&unit->file, "str.dwo") : unit->parts[section];
}

static struct error *place_unit(struct package *package, size_t number)
{
    CLEANUP(split_unit_deinit) struct split_unit unit;
    TRY(split_unit_open(&unit, &package->parts->file, &package->parts->loose_units.items[number]));
    struct row *row = &package->rows[number];
    row->id = unit.id;
    if (unit.ranges.version >= 5)
        package->version = 5;
    for (size_t i = 0; i < COPIED_COUNT; i++) {
        size_t size = content_of(&unit, i).size;
        row->offsets[i] = (uint32_t)package->sizes[i];
        row->sizes[i] = (uint32_t)size;
        package->sizes[i] += size;
        if (package->sizes[i] > UINT32_MAX)
            return error_detail(error_new("the .dwo files hold more than 4 GiB of %s", SECTIONS[i].name),
                                "Pack them with llvm-dwp, and add that file.");
    }
    return NULL;
}

/* All units share one section of strings, in which this one's now begin at `base`. */
static void move_string_offsets(struct buffer *table, struct split_unit *unit, uint64_t base)
{
    uint8_t size = 4;
    dwarf_cu_info(unit->root.cu, NULL, NULL, NULL, NULL, NULL, NULL, &size);
    for (size_t at = unit->ranges.version >= 5 ? 2 * (size_t)size : 0; at + size <= table->count; at += size) {
        uint64_t offset = 0;
        memcpy(&offset, table->items + at, size);
        offset += base;
        memcpy(table->items + at, &offset, size);
    }
}

static struct error *copy_unit(const struct package *package, size_t number)
{
    CLEANUP(split_unit_deinit) struct split_unit unit;
    TRY(split_unit_open(&unit, &package->parts->file, &package->parts->loose_units.items[number]));
    const struct row *row = &package->rows[number];
    CLEANUP(buffer_deinit) struct buffer table = {0};
    for (size_t i = 0; i < COPIED_COUNT; i++) {
        struct byte_span content = content_of(&unit, i);
        if (content.size != row->sizes[i])
            return error_new("a .dwo file changed while it was read");
        if (i == SPLIT_STR_OFFSETS) {
            buffer_append(&table, content.bytes, content.size);
            move_string_offsets(&table, &unit, row->offsets[STRINGS]);
            content.bytes = table.items;
        }
        TRY(scratch_file_write(package->descriptor, package->starts[i] + row->offsets[i], content.bytes, content.size));
    }
    return NULL;
}

static void write_index(const struct package *package, struct buffer *index)
{
    uint32_t count = (uint32_t)package->parts->loose_units.count, slots = 2;
    uint32_t columns = package->version == 5 ? SPLIT_PART_COUNT : SPLIT_RNGLISTS;
    while (slots < 2 * (uint64_t)count)
        slots *= 2;
    AUTO_FREE uint64_t *ids = memory_zeroed(slots, sizeof *ids);
    AUTO_FREE uint32_t *rows = memory_zeroed(slots, sizeof *rows);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t id = package->rows[i].id, slot = id & (slots - 1);
        while (rows[slot])
            slot = (slot + (id >> 32 | 1)) & (slots - 1);
        ids[slot] = id;
        rows[slot] = i + 1;
    }
    const uint32_t header[] = {package->version, columns, count, slots};
    buffer_append(index, header, sizeof header);
    buffer_append(index, ids, slots * sizeof *ids);
    buffer_append(index, rows, slots * sizeof *rows);
    for (size_t i = 0; i < columns; i++)
        buffer_append(index, &SECTIONS[i].column, sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        buffer_append(index, package->rows[i].offsets, columns * sizeof(uint32_t));
    for (size_t i = 0; i < count; i++)
        buffer_append(index, package->rows[i].sizes, columns * sizeof(uint32_t));
}

/* Gives each section its place, and writes all but those that the units fill. */
static struct error *write_frame(struct package *package)
{
    CLEANUP(buffer_deinit) struct buffer index = {0}, names = {0};
    write_index(package, &index);
    package->sizes[INDEX] = index.count;
    Elf64_Shdr headers[1 + SECTION_COUNT] = {0};
    uint64_t end = sizeof(Elf64_Ehdr) + sizeof headers;
    buffer_u8(&names, 0);
    for (size_t i = 0; i < SECTION_COUNT; i++) {
        uint32_t name = (uint32_t)names.count;
        buffer_string(&names, SECTIONS[i].name);
        package->starts[i] = end;
        headers[1 + i] = (Elf64_Shdr){.sh_name = name,
                                      .sh_type = i == NAMES ? SHT_STRTAB : SHT_PROGBITS,
                                      .sh_offset = end,
                                      .sh_size = i == NAMES ? names.count : package->sizes[i],
                                      .sh_addralign = 1};
        end += headers[1 + i].sh_size;
    }
    Elf64_Ehdr header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                         .e_type = ET_REL,
                         .e_machine = binary_machine(package->parts->file.binary),
                         .e_version = EV_CURRENT,
                         .e_ehsize = sizeof header,
                         .e_shoff = sizeof header,
                         .e_shentsize = sizeof *headers,
                         .e_shnum = 1 + SECTION_COUNT,
                         .e_shstrndx = 1 + NAMES};
    TRY(scratch_file_write(package->descriptor, 0, &header, sizeof header));
    TRY(scratch_file_write(package->descriptor, sizeof header, headers, sizeof headers));
    TRY(scratch_file_write(package->descriptor, package->starts[INDEX], index.items, index.count));
    return scratch_file_write(package->descriptor, package->starts[NAMES], names.items, names.count);
}

struct error *debug_package_write(const struct debug_parts *parts, int descriptor)
{
    AUTO_FREE struct row *rows = memory_zeroed(parts->loose_units.count, sizeof *rows);
    struct package package = {.parts = parts, .descriptor = descriptor, .rows = rows, .version = 2};
    for (size_t i = 0; i < parts->loose_units.count; i++)
        TRY(place_unit(&package, i));
    TRY(write_frame(&package));
    for (size_t i = 0; i < parts->loose_units.count; i++)
        TRY(copy_unit(&package, i));
    return NULL;
}
