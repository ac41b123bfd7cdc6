#include "binary/dwarf/debug_parts.h"

#include "base/text.h"
#include "binary/dwarf/source_unit.h"
#include "binary/elf_file.h"

#include <dwarf.h>

static const struct binary *holder_of(const struct binary *binary)
{
    return binary->debug ? binary->debug : binary;
}

struct build_id debug_parts_supplement_id(const struct binary *binary)
{
    const struct binary *holder = holder_of(binary);
    const struct section *old = binary_section(holder, ".gnu_debugaltlink");
    const struct section *standard = binary_section(holder, ".debug_sup");
    struct debug_link link;
    bool has_link = (old && debug_link_parse_alt(binary_section_bytes(holder, old), &link)) ||
                    (standard && debug_link_parse_sup(binary_section_bytes(holder, standard), &link) && *link.name);
    return has_link ? link.id : (struct build_id){0};
}

static bool declares_skeletons(struct byte_span abbreviations)
{
    struct cursor cursor = cursor_over(abbreviations.bytes, abbreviations.size);
    while (cursor_left(&cursor) && !cursor.failed) {
        if (!cursor_uleb(&cursor))
            continue;         /* the end of one unit's table */
        cursor_uleb(&cursor); /* the tag */
        cursor_u8(&cursor);   /* whether it has children */
        for (uint64_t name = 1, form = 0; (name || form) && !cursor.failed;) {
            name = cursor_uleb(&cursor);
            form = cursor_uleb(&cursor);
            if (name == DW_AT_dwo_name || name == DW_AT_GNU_dwo_name)
                return true;
            if (form == DW_FORM_implicit_const)
                cursor_sleb(&cursor);
        }
    }
    return cursor.failed;
}

bool debug_parts_may_exist(const struct binary *binary)
{
    if (!binary_has_debug_info(binary))
        return false;
    CLEANUP(section_file_deinit) struct section_file file;
    error_destroy(section_file_open_only(&file, holder_of(binary)->descriptor, "abbrev"));
    return debug_parts_supplement_id(binary).size || declares_skeletons(section_file_find(&file, "abbrev"));
}

static void note_package(struct debug_parts *parts, const char *path)
{
    VECTOR_EACH(known, &parts->packages)
        if (*known == path)
            return;
    VECTOR_PUSH(&parts->packages, path);
}

static struct error *find_unit(struct debug_parts *parts, Dwarf_Die *unit, bool *declares)
{
    CLEANUP(split_unit_deinit) struct split_unit split = {.root = *unit};
    if (split_unit_name(unit)) {
        TRY(split_unit_open(&split, &parts->file, unit));
        if (split.package)
            note_package(parts, split.package->path);
        else
            VECTOR_PUSH(&parts->loose_units, *unit);
    }
    *declares = *declares ||
                (dwarf_tag(&split.root) == DW_TAG_compile_unit && dwarf_haschildren(&split.root) > 0 &&
                 dwarf_srclang(&split.root) != DW_LANG_Mips_Assembler && !source_unit_lacks_declarations(&split.root));
    return NULL;
}

static struct error *find_units(struct debug_parts *parts)
{
    Dwarf *handle = parts->file.handles.items[0];
    struct error *first = NULL;
    size_t header_size = 0, missing = 0;
    bool declares = false;
    for (Dwarf_Off offset = 0, next = 0;
         dwarf_nextcu(handle, offset, &next, &header_size, NULL, NULL, NULL) == 0 && next > offset; offset = next) {
        Dwarf_Die unit;
        struct error *error = dwarf_offdie(handle, offset + header_size, &unit) ? find_unit(parts, &unit, &declares)
                                                                                : error_from_libdw("a unit");
        missing += error != NULL;
        if (first)
            error_destroy(error);
        else
            first = error;
    }
    if (missing > 1)
        return error_context(first, "%s units lack their debug info; the first", text_of_count(missing).text);
    if (first || declares)
        return first;
    return error_detail(error_new("its debug info lacks the functions' names and first lines"),
                        "Build it with the options that 'hotfeed flags' prints.");
}

void debug_parts_find(struct debug_parts *parts, const struct binary *binary)
{
    *parts = (struct debug_parts){0};
    parts->lack = debug_file_open(&parts->file, binary);
    if (!parts->lack)
        parts->lack = find_units(parts);
}

void debug_parts_deinit(struct debug_parts *parts)
{
    debug_file_deinit(&parts->file);
    VECTOR_DEINIT(&parts->packages);
    VECTOR_DEINIT(&parts->loose_units);
    error_destroy(parts->lack);
}
