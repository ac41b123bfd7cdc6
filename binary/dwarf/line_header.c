#include "binary/dwarf/line_table.h"

#include <dwarf.h>
#include <inttypes.h>

struct field_format {
    uint64_t content, form;
};

struct field {
    uint64_t number;
    const char *text;
};

static struct field string_field(struct cursor *header, struct byte_span section, uint64_t offset)
{
    struct cursor strings = cursor_over(section.bytes, section.size);
    cursor_seek(&strings, offset);
    const char *text = cursor_string(&strings);
    if (strings.failed)
        cursor_fail(header);
    return (struct field){.text = text};
}

static struct field read_field(const struct line_table *table, const struct line_sections *sections,
                               struct cursor *header, uint64_t form)
{
    switch (form) {
    case DW_FORM_string:
        return (struct field){.text = cursor_string(header)};
    case DW_FORM_line_strp:
        return string_field(header, sections->line_str, cursor_unsigned(header, table->offset_size));
    case DW_FORM_strp:
        return string_field(header, sections->str, cursor_unsigned(header, table->offset_size));
    case DW_FORM_udata:
        return (struct field){.number = cursor_uleb(header)};
    case DW_FORM_data1:
        return (struct field){.number = cursor_u8(header)};
    case DW_FORM_data2:
        return (struct field){.number = cursor_u16(header)};
    case DW_FORM_data4:
        return (struct field){.number = cursor_u32(header)};
    case DW_FORM_data8:
        return (struct field){.number = cursor_u64(header)};
    case DW_FORM_data16:
        cursor_take(header, 16);
        break;
    case DW_FORM_block:
        cursor_take(header, cursor_uleb(header));
        break;
    default:
        cursor_fail(header);
    }
    return (struct field){0};
}

/* DWARF 5 describes directories and files alike: the fields of an entry, then the entries. */
static void read_described_entries(struct line_table *table, const struct line_sections *sections,
                                   struct cursor *header, bool directories)
{
    struct field_format formats[UINT8_MAX];
    size_t format_count = cursor_u8(header);
    for (size_t i = 0; i < format_count; i++) {
        formats[i].content = cursor_uleb(header);
        formats[i].form = cursor_uleb(header);
    }
    uint64_t count = cursor_uleb(header);
    if (count > cursor_left(header))
        cursor_fail(header);
    for (; count > 0 && !header->failed; count--) {
        struct line_file entry = {.name = ""};
        for (size_t i = 0; i < format_count; i++) {
            struct field field = read_field(table, sections, header, formats[i].form);
            if (formats[i].content == DW_LNCT_path && field.text)
                entry.name = field.text;
            else if (formats[i].content == DW_LNCT_directory_index)
                entry.directory = field.number;
        }
        if (directories)
            VECTOR_PUSH(&table->directories, entry.name);
        else
            VECTOR_PUSH(&table->files, entry);
    }
}

/* Before DWARF 5, both lists count from 1. */
static void read_terminated_entries(struct line_table *table, struct cursor *header)
{
    VECTOR_PUSH(&table->directories, "");
    for (const char *name = cursor_string(header); *name; name = cursor_string(header))
        VECTOR_PUSH(&table->directories, name);
    VECTOR_PUSH(&table->files, (struct line_file){0});
    for (const char *name = cursor_string(header); *name; name = cursor_string(header)) {
        VECTOR_PUSH(&table->files, (struct line_file){.name = name, .directory = cursor_uleb(header)});
        cursor_uleb(header); /* time */
        cursor_uleb(header); /* size */
    }
}

static struct error *read_header(struct line_table *table, const struct line_sections *sections, struct cursor *header)
{
    table->instruction_length = cursor_u8(header);
    if (table->version >= 4)
        cursor_u8(header); /* operations in an instruction, for VLIW machines */
    table->rows_begin_statements = cursor_u8(header);
    table->line_base = (int8_t)cursor_u8(header);
    table->line_range = cursor_u8(header);
    table->opcode_base = cursor_u8(header);
    if (table->line_range == 0 || table->opcode_base == 0)
        cursor_fail(header);
    table->operand_counts = cursor_take(header, table->opcode_base - 1U);
    if (table->version >= 5) {
        read_described_entries(table, sections, header, true);
        read_described_entries(table, sections, header, false);
    } else {
        read_terminated_entries(table, header);
    }
    return cursor_check(header, "a header in .debug_line");
}

struct error *line_table_init(struct line_table *table, const struct line_sections *sections, uint64_t offset,
                              const char *unit_directory)
{
    *table = (struct line_table){.offset_size = 4, .unit_directory = unit_directory ? unit_directory : ""};
    struct cursor section = cursor_over(sections->line.bytes, sections->line.size);
    cursor_seek(&section, offset);
    uint64_t length = cursor_u32(&section);
    if (length == UINT32_MAX) {
        table->offset_size = 8;
        length = cursor_u64(&section);
    }
    struct cursor unit = cursor_slice(&section, length);
    TRY(cursor_check(&section, ".debug_line"));

    table->version = cursor_u16(&unit);
    if (table->version < 2 || table->version > 5)
        return error_new("the line table at offset %#" PRIx64 " has the unknown version %u", offset, table->version);
    if (table->version >= 5)
        cursor_take(&unit, 2); /* the sizes of an address and a segment selector */
    struct cursor header = cursor_slice(&unit, cursor_unsigned(&unit, table->offset_size));
    TRY(cursor_check(&unit, ".debug_line"));
    table->program = unit;
    return read_header(table, sections, &header);
}

void line_table_deinit(struct line_table *table)
{
    VECTOR_DEINIT(&table->directories);
    VECTOR_DEINIT(&table->files);
}

static const char *path_under(const char *directory, const char *path, struct arena *arena)
{
    if (*path == '/' || !*directory)
        return path;
    AUTO_FREE char *joined =
        string_format("%s%s%s", directory, directory[strlen(directory) - 1] == '/' ? "" : "/", path);
    return arena_string(arena, joined);
}

const char *line_table_path(struct line_table *table, uint64_t file, struct arena *arena)
{
    if (file >= table->files.count || !table->files.items[file].name)
        return NULL;
    struct line_file *entry = &table->files.items[file];
    if (entry->path)
        return entry->path;
    entry->path = entry->name;
    if (entry->directory < table->directories.count)
        entry->path = path_under(table->directories.items[entry->directory], entry->path, arena);
    /* In DWARF 5, directory 0 is the unit's own. */
    if (table->version < 5 || entry->directory != 0)
        entry->path = path_under(table->unit_directory, entry->path, arena);
    return entry->path;
}
