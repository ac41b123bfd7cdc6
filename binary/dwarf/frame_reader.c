#include "binary/dwarf/frame_reader.h"

#include "base/text.h"

#include <dwarf.h>
#include <string.h>

enum {
    ATTRIBUTE_GNU_DISCRIMINATOR = 0x2136, /* missing from dwarf.h */
    MOST_REFERENCES = 64,                 /* in a chain; compilers make up to four */
};

struct attributes {
    struct frame_reader *reader;
    struct declaration declaration;
    struct source_frame frame; /* the call site only */
    Dwarf_Die specification, origin;
};

struct error *frame_reader_open_table(struct frame_reader *reader, Dwarf_Die *unit, Dwarf_CU *tree,
                                      struct line_table **table)
{
    struct known_table *known = MAP_PUT(&reader->tables, (uintptr_t)tree, 0);
    Dwarf_Attribute attribute;
    Dwarf_Word offset = 0;
    *table = NULL;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_stmt_list, &attribute), &offset) != 0)
        return NULL;
    *table = known->table = NEW(struct line_table);
    struct line_sections lines = dwarf_cu_getdwarf(unit->cu) == reader->handle
                                     ? reader->file->lines
                                     : section_file_lines(&reader->file->supplement);
    return line_table_init(*table, &lines, offset, die_string(unit, DW_AT_comp_dir));
}

static struct line_table *table_of(struct frame_reader *reader, Dwarf_CU *tree)
{
    const struct known_table *known = MAP_FIND(&reader->tables, (uintptr_t)tree, 0);
    if (known)
        return known->table;
    struct line_table *table = NULL;
    Dwarf_Die unit;
    /* Damage in another unit's table costs only the names of files. */
    if (!reader->split && dwarf_cu_die(tree, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        error_destroy(frame_reader_open_table(reader, &unit, tree, &table));
    return table;
}

static uint32_t number_of(Dwarf_Attribute *attribute)
{
    Dwarf_Word number = 0;
    return dwarf_formudata(attribute, &number) == 0 ? (uint32_t)number : 0;
}

static const char *file_of(struct frame_reader *reader, Dwarf_Attribute *attribute)
{
    struct line_table *table = table_of(reader, attribute->cu);
    return table ? line_table_path(table, number_of(attribute), reader->arena) : NULL;
}

/* libdw 0.188 would look for the target in the file that refers to it. */
static Dwarf_Die *follow_into_supplement(Dwarf_Attribute attribute, Dwarf_Die *target)
{
    attribute.form = attribute.form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
    Dwarf_Word offset = 0;
    if (dwarf_formudata(&attribute, &offset) != 0)
        return NULL;
    return dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(attribute.cu)), offset, target);
}

static void follow(struct attributes *found, Dwarf_Attribute *attribute, Dwarf_Die *target)
{
    bool in_supplement = attribute->form == DW_FORM_ref_sup4 || attribute->form == DW_FORM_ref_sup8;
    if (!(in_supplement ? follow_into_supplement(*attribute, target) : dwarf_formref_die(attribute, target))) {
        target->addr = NULL;
        found->declaration.lost_name = true;
    }
}

/* No compiler writes an empty name, so that is a bad offset too. */
static const char *name_of(Dwarf_Attribute *attribute, bool *is_lost)
{
    const char *name = dwarf_formstring(attribute);
    if (name && *name)
        return name;
    *is_lost = true;
    return NULL;
}

/* Under LTO only the unit that declares a function tells its language. */
static bool is_in_cxx_unit(const Dwarf_Attribute *attribute)
{
    Dwarf_Die unit;
    int language = dwarf_srclang(dwarf_cu_die(attribute->cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL));
    return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
           language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14;
}

static int take_attribute(Dwarf_Attribute *attribute, void *context)
{
    struct attributes *found = context;
    switch (dwarf_whatattr(attribute)) {
    case DW_AT_linkage_name:
    case DW_AT_MIPS_linkage_name:
        found->declaration.linkage_name = name_of(attribute, &found->declaration.lost_linkage_name);
        break;
    case DW_AT_name:
        found->declaration.name = name_of(attribute, &found->declaration.lost_name);
        found->declaration.is_cxx |= is_in_cxx_unit(attribute);
        break;
    case DW_AT_decl_file:
        found->declaration.file = file_of(found->reader, attribute);
        found->declaration.has_file = true;
        break;
    case DW_AT_decl_line:
        found->declaration.line = number_of(attribute);
        found->declaration.has_line = true;
        break;
    case DW_AT_call_file:
        found->frame.call_file = file_of(found->reader, attribute);
        break;
    case DW_AT_call_line:
        found->frame.call_line = number_of(attribute);
        break;
    case DW_AT_call_column:
        found->frame.call_column = number_of(attribute);
        break;
    case ATTRIBUTE_GNU_DISCRIMINATOR:
        found->frame.call_discriminator = number_of(attribute);
        break;
    case DW_AT_specification:
        follow(found, attribute, &found->specification);
        break;
    case DW_AT_abstract_origin:
        follow(found, attribute, &found->origin);
        break;
    default:
        break;
    }
    return DWARF_CB_OK;
}

static void inherit(struct declaration *heir, struct declaration from)
{
    if (!heir->linkage_name)
        heir->linkage_name = from.linkage_name;
    if (!heir->name)
        heir->name = from.name;
    if (!heir->has_file)
        heir->file = from.file;
    if (!heir->has_line)
        heir->line = from.line;
    heir->has_file |= from.has_file;
    heir->has_line |= from.has_line;
    heir->is_cxx |= from.is_cxx;
    heir->lost_name |= from.lost_name;
    heir->lost_linkage_name |= from.lost_linkage_name;
}

static struct attributes read_attributes(struct frame_reader *reader, Dwarf_Die *die, unsigned depth);

static struct declaration referenced_declaration(struct frame_reader *reader, Dwarf_Die *die, unsigned depth)
{
    if (!die->addr || depth > MOST_REFERENCES)
        return (struct declaration){0};
    uint64_t key = (uintptr_t)die->addr;
    const struct known_declaration *known = MAP_FIND(&reader->declarations, key, 0);
    if (known)
        return known->declaration;
    (void)MAP_PUT(&reader->declarations, key, 0); /* an empty entry ends a cycle of references */
    struct declaration declaration = read_attributes(reader, die, depth).declaration;
    MAP_PUT(&reader->declarations, key, 0)->declaration = declaration;
    return declaration;
}

static struct attributes read_attributes(struct frame_reader *reader, Dwarf_Die *die, unsigned depth)
{
    struct attributes found = {.reader = reader};
    dwarf_getattrs(die, take_attribute, &found, 0);
    inherit(&found.declaration, referenced_declaration(reader, &found.specification, depth + 1));
    inherit(&found.declaration, referenced_declaration(reader, &found.origin, depth + 1));
    return found;
}

/* dwz also refers to other units, but those are partial ones. */
static const char *home_unit_of(const Dwarf_Die *die, const Dwarf_Die *origin)
{
    Dwarf_Die unit;
    if (!origin->addr || origin->cu == die->cu || !dwarf_cu_die(origin->cu, &unit, NULL, NULL, NULL, NULL, NULL, NULL))
        return NULL;
    return dwarf_tag(&unit) == DW_TAG_compile_unit ? die_string(&unit, DW_AT_name) : NULL;
}

/* Of the function that starts where one of the DIE's ranges does. Parts that were split off come later. */
static const char *symbol_of(const struct frame_reader *reader, Dwarf_Die *die)
{
    AUTO_VECTOR address_ranges ranges = {0};
    error_destroy(frame_reader_ranges(reader, die, &ranges));
    const struct symbol *symbol = ranges.count ? binary_symbol_at(reader->file->binary, ranges.items->start) : NULL;
    return symbol && symbol->start == ranges.items->start ? symbol->name : NULL;
}

/* An offset that is wrong but in range leads to the end of some other string, which is seldom a mangled name. */
static bool has_stray_linkage_name(const struct frame_reader *reader, Dwarf_Die *die, const struct declaration *found)
{
    if (!found->is_cxx || !found->linkage_name || text_starts_with(found->linkage_name, "_Z"))
        return false;
    const char *symbol = dwarf_tag(die) == DW_TAG_subprogram ? symbol_of(reader, die) : NULL;
    return symbol && text_starts_with(symbol, "_Z") && !binary_defines(reader->file->binary, found->linkage_name);
}

/* No compiler would look up the short name that remains, so without a symbol the function has none. */
static void mend_name(struct frame_reader *reader, Dwarf_Die *die, struct declaration *found)
{
    bool is_lost = !found->linkage_name && (found->lost_linkage_name || (found->lost_name && !found->name));
    if (!is_lost && !has_stray_linkage_name(reader, die, found))
        return;
    found->name = NULL;
    found->linkage_name = dwarf_tag(die) == DW_TAG_subprogram ? symbol_of(reader, die) : NULL;
    ++*(found->linkage_name ? &reader->damaged_names.mended : &reader->damaged_names.lost);
}

static bool is_asm_label(const struct declaration *declaration)
{
    const char *name = declaration->linkage_name;
    return name && declaration->name && !text_starts_with(name, "_Z") && strcmp(name, declaration->name) != 0;
}

const struct source_frame *frame_reader_read(struct frame_reader *reader, Dwarf_Die *die,
                                             const struct source_frame *caller)
{
    struct attributes found = read_attributes(reader, die, 0);
    mend_name(reader, die, &found.declaration);
    const char *name = found.declaration.linkage_name ? found.declaration.linkage_name : found.declaration.name;
    struct source_frame *frame = ARENA_NEW(reader->arena, struct source_frame);
    *frame = found.frame;
    frame->caller = caller;
    frame->name = name ? name : "";
    frame->plain_name = found.declaration.name;
    frame->name_is_symbol = found.declaration.linkage_name || !found.declaration.is_cxx;
    frame->has_asm_label = is_asm_label(&found.declaration);
    frame->file = found.declaration.file;
    frame->home_unit = home_unit_of(die, &found.origin);
    frame->origin = found.origin.addr ? dwarf_dieoffset(&found.origin) : 0;
    frame->declaration_line = found.declaration.line;
    return frame;
}

struct error *frame_reader_extents(const struct frame_reader *reader, Dwarf_Die *die, address_ranges *ranges)
{
    const struct binary *binary = reader->file->binary;
    return reader->split ? split_unit_ranges(reader->split, die, binary, ranges) : die_ranges(die, binary, ranges);
}

struct error *frame_reader_ranges(const struct frame_reader *reader, Dwarf_Die *die, address_ranges *ranges)
{
    TRY(frame_reader_extents(reader, die, ranges));
    address_ranges_drop_empty(ranges);
    return NULL;
}

void frame_reader_deinit(struct frame_reader *reader)
{
    VECTOR_EACH(known, &reader->tables) {
        if (known->table)
            line_table_deinit(known->table);
        free(known->table);
    }
    MAP_DEINIT(&reader->tables);
    MAP_DEINIT(&reader->declarations);
}
