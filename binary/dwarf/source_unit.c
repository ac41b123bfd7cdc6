#include "binary/dwarf/source_unit.h"

#include "base/text.h"
#include "binary/dwarf/function_reader.h"

#include <dwarf.h>

struct unit_reader {
    struct source_unit *unit;
    struct function_reader functions;
    VECTOR(Dwarf_Die) candidates;
    size_t *holders; /* for each address, its candidate's number + 1, or 0 */
    size_t held_count;
    address_ranges ranges, wanted;
};

static void unit_reader_deinit(struct unit_reader *reader)
{
    frame_reader_deinit(&reader->functions.frames);
    VECTOR_DEINIT(&reader->functions.lines);
    VECTOR_DEINIT(&reader->functions.markers);
    VECTOR_DEINIT(&reader->candidates);
    free(reader->holders);
    VECTOR_DEINIT(&reader->ranges);
    VECTOR_DEINIT(&reader->wanted);
}

/* Where functions were folded into one, the last takes the address, as in LLVM. */
static struct error *consider_function(struct unit_reader *reader, Dwarf_Die *die)
{
    if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges))
        return NULL;
    TRY(frame_reader_ranges(&reader->functions.frames, die, &reader->ranges));
    if (reader->unit->wants_names && reader->ranges.count) {
        const char *name = frame_reader_read(&reader->functions.frames, die, NULL)->name;
        if (*name)
            VECTOR_PUSH(&reader->unit->names, name);
    }
    VECTOR_APPEND(&reader->unit->code, &reader->ranges);
    const u64_vector *addresses = &reader->unit->addresses;
    bool holds_any = false;
    VECTOR_EACH(range, &reader->ranges) {
        size_t i = VECTOR_COUNT_UP_TO(addresses, range->start - 1);
        for (; i < addresses->count && addresses->items[i] < range->end; i++) {
            reader->held_count += reader->holders[i] == 0;
            reader->holders[i] = reader->candidates.count + 1;
            holds_any = true;
        }
    }
    if (holds_any) {
        VECTOR_PUSH(&reader->candidates, *die);
        VECTOR_EACH(range, &reader->ranges)
            VECTOR_PUSH(&reader->wanted, *range);
    }
    return NULL;
}

static struct error *search_tree(struct unit_reader *reader, Dwarf_Die *root, bool everywhere)
{
    struct die_walk walk = {.die = *root};
    for (bool descend = true; die_walk_next(&walk, descend);) {
        int tag = dwarf_tag(&walk.die);
        if (tag == DW_TAG_subprogram)
            TRY(consider_function(reader, &walk.die));
        descend = everywhere || tag == DW_TAG_namespace || tag == DW_TAG_module;
    }
    return walk.failed ? error_from_libdw("the tree of a unit") : NULL;
}

/* Types and function bodies are most of a tree and rarely hold a function, so they are searched only at need. */
static struct error *find_functions(struct unit_reader *reader, Dwarf_Die *root)
{
    reader->holders = memory_zeroed(reader->unit->addresses.count, sizeof *reader->holders);
    TRY(search_tree(reader, root, reader->unit->wants_names));
    if (reader->held_count < reader->unit->addresses.count)
        TRY(search_tree(reader, root, true));
    address_ranges_normalize(&reader->wanted);
    return NULL;
}

static struct error *describe_functions(struct unit_reader *reader, Dwarf_Die *tree)
{
    const char *producer = die_string(tree, DW_AT_producer);
    for (size_t i = 0; i < reader->unit->addresses.count; i++) {
        Dwarf_Die *die = reader->holders[i] ? &reader->candidates.items[reader->holders[i] - 1] : NULL;
        if (!die || !die->addr)
            continue;
        struct source_function *function = ARENA_NEW(reader->functions.frames.arena, struct source_function);
        function->producer = producer ? producer : "";
        function->unit_name = die_string(tree, DW_AT_name);
        function->unit_directory = reader->functions.table->unit_directory;
        VECTOR_PUSH(&reader->unit->functions, function);
        TRY(function_reader_read(&reader->functions, die, function));
        die->addr = NULL; /* done */
    }
    return NULL;
}

/* The root of the unit's functions: itself, or for a skeleton the unit in its .dwo file. */
static struct error *find_tree(struct unit_reader *reader, Dwarf_Die *unit, Dwarf_Die *tree)
{
    *tree = *unit;
    if (!split_unit_name(unit))
        return NULL;
    struct split_unit *split = &reader->unit->split;
    TRY(split_unit_open(split, reader->functions.frames.file, unit));
    reader->functions.frames.split = split;
    *tree = split->root;
    return NULL;
}

/* Functions that are only called have their lines even then, so only those with code tell. */
bool source_unit_lacks_declarations(Dwarf_Die *root)
{
    const char *producer = die_string(root, DW_AT_producer);
    if (!producer || !strstr(producer, "clang") || dwarf_srclang(root) == DW_LANG_Mips_Assembler)
        return false;
    struct die_walk walk = {.die = *root};
    while (die_walk_next(&walk, walk.depth == 0)) {
        Dwarf_Die *die = &walk.die;
        if (dwarf_tag(die) != DW_TAG_subprogram)
            return false; /* a type, a variable or a namespace: full debug info */
        bool has_code = dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
        if (has_code && (dwarf_hasattr_integrate(die, DW_AT_decl_line) || dwarf_hasattr(die, DW_AT_linkage_name)))
            return false;
    }
    return true;
}

static struct error *read_unit(struct unit_reader *reader)
{
    struct function_reader *functions = &reader->functions;
    Dwarf_Die unit;
    Dwarf_Die tree = {0};
    if (!dwarf_offdie(functions->frames.handle, reader->unit->die_offset, &unit))
        return error_from_libdw("a unit");
    TRY(find_tree(reader, &unit, &tree));
    const char *producer = text_or_empty(die_string(&tree, DW_AT_producer));
    functions->is_from_gcc = text_starts_with(producer, "GNU ") && !text_starts_with(producer, "GNU AS");
    if (reader->unit->twin_search)
        return twin_reader_read(reader->unit->twin_search, functions, &unit, &tree, &reader->unit->twins);
    reader->unit->lacks_declarations = source_unit_lacks_declarations(&tree);
    TRY(find_functions(reader, &tree));
    if (reader->held_count == 0)
        return NULL;
    TRY(frame_reader_open_table(&functions->frames, &unit, tree.cu, &functions->table));
    if (!functions->table)
        return error_new("a unit has no line table");
    TRY(line_table_spans(functions->table, functions->frames.file->binary, reader->wanted.items, reader->wanted.count,
                         &functions->lines, functions->is_from_gcc ? &functions->markers : NULL));
    return describe_functions(reader, &tree);
}

static void drop_functions(struct source_unit *unit)
{
    VECTOR_EACH(function, &unit->functions) {
        VECTOR_DEINIT(&(*function)->ranges);
        VECTOR_DEINIT(&(*function)->intervals);
        VECTOR_DEINIT(&(*function)->statements);
    }
    VECTOR_DEINIT(&unit->functions);
    twin_findings_deinit(&unit->twins);
}

struct error *source_unit_read(struct source_unit *unit, const struct debug_file *file, Dwarf *handle,
                               struct arena *arena)
{
    CLEANUP(unit_reader_deinit)
    struct unit_reader reader = {.unit = unit, .functions.frames = {.file = file, .handle = handle, .arena = arena}};
    struct error *error = read_unit(&reader);
    unit->damaged_names = reader.functions.frames.damaged_names;
    section_view_deinit(&unit->split.view); /* its DIEs end here, but its strings last */
    if (!error || reader.functions.too_deep)
        return error;
    drop_functions(unit);
    unit->damage = error;
    return NULL;
}

void source_unit_deinit(struct source_unit *unit)
{
    drop_functions(unit);
    VECTOR_DEINIT(&unit->addresses);
    VECTOR_DEINIT(&unit->code);
    VECTOR_DEINIT(&unit->names);
    split_unit_deinit(&unit->split);
    error_destroy(unit->damage);
}
