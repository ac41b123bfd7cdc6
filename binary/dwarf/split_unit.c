#include "binary/dwarf/split_unit.h"

#include "base/file.h"
#include "binary/dwarf/debug_search.h"
#include "binary/elf_file.h"

#include <dwarf.h>

const char *split_unit_name(Dwarf_Die *unit)
{
    const char *name = die_string(unit, DW_AT_dwo_name);
    return name ? name : die_string(unit, DW_AT_GNU_dwo_name);
}

static uint64_t number_or_zero(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number = 0;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) == 0 ? number : 0;
}

static struct byte_span section_from(const struct section_file *file, const char *kind, uint64_t offset)
{
    struct byte_span whole = section_file_find(file, kind);
    return offset < whole.size ? (struct byte_span){whole.bytes + offset, whole.size - offset} : (struct byte_span){0};
}

static struct error *read_skeleton(struct range_lists *ranges, const struct debug_file *file, Dwarf_Die *skeleton,
                                   uint64_t *id)
{
    if (dwarf_cu_info(skeleton->cu, &ranges->version, NULL, NULL, NULL, id, &ranges->address_size, NULL) != 0)
        return error_from_libdw("the header of a unit");
    if (dwarf_lowpc(skeleton, &ranges->base) != 0)
        ranges->base = 0;
    unsigned address_base = dwarf_hasattr(skeleton, DW_AT_addr_base) ? DW_AT_addr_base : DW_AT_GNU_addr_base;
    ranges->addresses = section_from(&file->main, "addr", number_or_zero(skeleton, address_base));
    if (ranges->version < 5)
        ranges->lists = section_from(&file->main, "ranges", number_or_zero(skeleton, DW_AT_GNU_ranges_base));
    return NULL;
}

static void find_parts(const struct section_file *file, struct byte_span parts[SPLIT_PART_COUNT])
{
    parts[SPLIT_INFO] = section_file_find(file, "info.dwo");
    parts[SPLIT_ABBREV] = section_file_find(file, "abbrev.dwo");
    parts[SPLIT_STR_OFFSETS] = section_file_find(file, "str_offsets.dwo");
    parts[SPLIT_RNGLISTS] = section_file_find(file, "rnglists.dwo");
}

/* Leaves the view closed unless the parts hold the unit. */
static struct error *look_in_parts(struct split_unit *split, const struct section_file *file,
                                   const struct byte_span parts[SPLIT_PART_COUNT], uint64_t wanted)
{
    memcpy(split->parts, parts, sizeof split->parts);
    if (split->ranges.version >= 5)
        split->ranges.lists = parts[SPLIT_RNGLISTS];
    const struct debug_section sections[] = {{"info", parts[SPLIT_INFO]},
                                             {"abbrev", parts[SPLIT_ABBREV]},
                                             {"str_offsets", parts[SPLIT_STR_OFFSETS]},
                                             {"str", section_file_find(file, "str.dwo")},
                                             {"addr", split->ranges.addresses}};
    struct error *error = section_view_open(&split->view, sections, COUNT_OF(sections));
    Dwarf_CU *unit = NULL;
    uint8_t type = 0;
    while (!error && dwarf_get_units(split->view.handle, unit, &unit, NULL, &type, &split->root, NULL) == 0) {
        uint64_t id = 0;
        if (type != DW_UT_split_type && dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL) == 0 &&
            id == wanted)
            return NULL;
    }
    section_view_deinit(&split->view);
    return error;
}

static struct error *look_in_package(struct split_unit *split, const struct debug_package *package, uint64_t id)
{
    if (package->damage)
        return error_new("%s", package->damage->message);
    struct byte_span parts[SPLIT_PART_COUNT];
    find_parts(&package->file, parts);
    bool found = false;
    struct error *error = package_index_find(section_file_find(&package->file, "cu_index"), id, parts, &found);
    if (found)
        error = look_in_parts(split, &package->file, parts, id);
    split->package = split->view.handle ? package : NULL;
    if (error || split->view.handle)
        return error_context(error, "cannot read %s", package->path);
    return error_new("%s lacks it: it is incomplete or from another build", package->path);
}

static struct error *look_in_file(struct split_unit *split, const char *path, uint64_t id)
{
    section_file_deinit(&split->file);
    TRY(section_file_open_path(&split->file, path));
    struct byte_span parts[SPLIT_PART_COUNT];
    find_parts(&split->file, parts);
    /* Type units can have sections of their own, under the same name. */
    VECTOR_EACH(section, &split->file.sections) {
        if (strcmp(section->kind, "info.dwo") != 0)
            continue;
        parts[SPLIT_INFO] = section->content;
        TRY(error_context(look_in_parts(split, &split->file, parts, id), "cannot read %s", path));
        if (split->view.handle)
            return NULL;
    }
    return error_new("%s is from another build", path);
}

/* Notes why a place did not have the unit. True if it did. */
static bool succeeded(struct error *attempt, string_vector *reasons)
{
    if (!attempt)
        return true;
    VECTOR_PUSH(reasons, string_copy(attempt->message));
    error_destroy(attempt);
    return false;
}

struct error *split_unit_open(struct split_unit *split, const struct debug_file *file, Dwarf_Die *skeleton)
{
    *split = (struct split_unit){0};
    uint64_t id = 0;
    TRY(read_skeleton(&split->ranges, file, skeleton, &id));
    split->id = id;
    CLEANUP(string_vector_deinit) string_vector reasons = {0};
    VECTOR_EACH(package, &file->packages)
        if (succeeded(look_in_package(split, package, id), &reasons))
            return NULL;
    const char *name = split_unit_name(skeleton);
    CLEANUP(string_vector_deinit)
    string_vector paths = debug_search_split(file->binary, die_string(skeleton, DW_AT_comp_dir), name);
    VECTOR_EACH(path, &paths)
        if (succeeded(look_in_file(split, *path, id), &reasons))
            return NULL;
    struct error *error = error_new("the split debug info in %s is missing", name);
    VECTOR_EACH(reason, &reasons)
        error_detail(error, "%s", *reason);
    return error_detail(
        error, "Put this build's .dwo files, or their package as %s.dwp, beside the binary or in a --debug-dir.",
        path_base_name(file->binary->path));
}

struct error *split_unit_ranges(const struct split_unit *split, Dwarf_Die *die, const struct binary *binary,
                                address_ranges *ranges)
{
    Dwarf_Attribute attribute;
    if (!dwarf_attr(die, DW_AT_ranges, &attribute))
        return die_ranges(die, binary, ranges);
    /* libdw would check the offset against a section that it was not shown, so read it as the plain number it is. */
    bool is_number = attribute.form == DW_FORM_rnglistx;
    uint8_t offset_size = 0;
    dwarf_cu_info(die->cu, NULL, NULL, NULL, NULL, NULL, NULL, &offset_size);
    attribute.code = DW_AT_const_value;
    attribute.form = is_number ? DW_FORM_udata : offset_size == 8 ? DW_FORM_data8 : DW_FORM_data4;
    Dwarf_Word place = 0;
    if (dwarf_formudata(&attribute, &place) != 0)
        return error_from_libdw("a list of address ranges");
    ranges->count = 0;
    TRY(range_lists_read(&split->ranges, place, is_number, ranges));
    size_t kept = 0;
    VECTOR_EACH(range, ranges)
        if (range->start <= range->end && binary_kept_code_at(binary, range->start))
            ranges->items[kept++] = *range;
    ranges->count = kept;
    return NULL;
}

void split_unit_deinit(struct split_unit *split)
{
    section_view_deinit(&split->view);
    section_file_deinit(&split->file);
}
