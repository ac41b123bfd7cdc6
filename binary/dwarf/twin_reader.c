#include "binary/dwarf/twin_reader.h"

#include "base/interner.h"
#include "binary/symbol_match.h"

#include <dwarf.h>

struct twin_reader {
    const struct twin_search *search;
    struct function_reader *functions;
    Dwarf_Die *unit, *tree;
    struct twin_findings *findings;
    line_sequences sequences; /* read with the table, at the first match */
    address_ranges ranges;    /* of the function at hand */
};

static void twin_reader_deinit(struct twin_reader *reader)
{
    VECTOR_DEINIT(&reader->sequences);
    VECTOR_DEINIT(&reader->ranges);
}

static uint64_t hash_of(struct byte_span name)
{
    return hash_bytes(name.bytes, name.size);
}

void twin_search_init(struct twin_search *search, const struct twins *twins)
{
    *search = (struct twin_search){.twins = twins};
    for (size_t i = 0; i < twins->list.count; i++) {
        const char *symbol = twins->list.items[i].symbol;
        VECTOR_PUSH(&search->names, (struct map_key){hash_of(symbol_stem(symbol)), i});
        if (symbol_identifier(symbol).size)
            VECTOR_PUSH(&search->names, (struct map_key){hash_of(symbol_identifier(symbol)), i});
    }
    VECTOR_SORT_BY_KEY(&search->names);
}

static const char *name_of(Dwarf_Die *die)
{
    static const unsigned kinds[] = {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name};
    Dwarf_Attribute attribute;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (dwarf_attr_integrate(die, kinds[i], &attribute))
            return dwarf_formstring(&attribute);
    return NULL;
}

static struct named_call read_call(Dwarf_Die *die)
{
    struct named_call call = {0};
    Dwarf_Attribute attribute;
    Dwarf_Addr address = 0;
    if (dwarf_formaddr(dwarf_attr(die, DW_AT_call_pc, &attribute), &address) == 0)
        call.address = address;
    else if ((dwarf_attr(die, DW_AT_call_return_pc, &attribute) || dwarf_attr(die, DW_AT_low_pc, &attribute)) &&
             dwarf_formaddr(&attribute, &address) == 0 && address)
        call.address = address - 1;
    Dwarf_Die callee;
    /* For an indirect call clang may name the variable that holds the pointer. */
    if ((dwarf_attr(die, DW_AT_call_origin, &attribute) || dwarf_attr(die, DW_AT_abstract_origin, &attribute)) &&
        dwarf_formref_die(&attribute, &callee) && dwarf_tag(&callee) == DW_TAG_subprogram)
        call.callee = name_of(&callee);
    return call;
}

static void read_calls(Dwarf_Die *root, named_calls *calls)
{
    struct die_walk walk = {.die = *root};
    for (int tag = 0; die_walk_next(&walk, tag != DW_TAG_subprogram);) {
        tag = dwarf_tag(&walk.die);
        if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
            VECTOR_PUSH(calls, read_call(&walk.die));
    }
}

struct open_frame {
    size_t depth; /* of its DIE */
    const struct source_frame *frame;
};

static struct error *read_frames(struct frame_reader *frames, Dwarf_Die *root, struct twin *twin)
{
    AUTO_VECTOR VECTOR(struct open_frame) stack = {0};
    AUTO_VECTOR address_ranges ranges = {0};
    VECTOR_PUSH(&stack, (struct open_frame){0, twin->source.frame});
    VECTOR_PUSH(&twin->frames, (struct twin_frame){.frame = twin->source.frame});
    struct die_walk walk = {.die = *root};
    for (int tag = 0; die_walk_next(&walk, tag != DW_TAG_subprogram);) {
        tag = dwarf_tag(&walk.die);
        while (VECTOR_LAST(&stack)->depth >= walk.depth)
            stack.count--;
        if (tag != DW_TAG_inlined_subroutine || stack.count > SOURCE_MOST_INLINE_DEPTH)
            continue;
        const struct source_frame *frame = frame_reader_read(frames, &walk.die, VECTOR_LAST(&stack)->frame);
        VECTOR_PUSH(&stack, (struct open_frame){walk.depth, frame});
        VECTOR_PUSH(&twin->frames, (struct twin_frame){.frame = frame});
        if (twin->detail == TWIN_WHOLE)
            TRY(frame_reader_extents(frames, &walk.die, &ranges));
        struct twin_frame *added = VECTOR_LAST(&twin->frames);
        VECTOR_APPEND(&added->ranges, &ranges);
    }
    return NULL;
}

/* Each twin that a linker folded has a sequence of its own at the shared address. It starts at the declaration. */
static const struct line_sequence *choose_sequence(struct twin_reader *reader, struct twin *twin)
{
    const struct line_sequence *best = NULL, *all = reader->sequences.items;
    const struct source_frame *frame = twin->source.frame;
    twin->distance = UINT32_MAX;
    for (size_t i = VECTOR_COUNT_UP_TO(&reader->sequences, twin->entry) - 1;
         i != SIZE_MAX && all[i].start == twin->entry; i--) {
        const char *file = line_table_path(reader->functions->table, all[i].file, reader->functions->frames.arena);
        bool fits = all[i].line >= frame->declaration_line && (!file || !frame->file || !strcmp(file, frame->file));
        if (fits && all[i].line - frame->declaration_line < twin->distance) {
            best = &all[i];
            twin->distance = all[i].line - frame->declaration_line;
        }
    }
    return best;
}

/* Without a sequence, or for a function in several parts, they come from the whole table. */
static struct error *read_lines(struct twin_reader *reader, const struct line_sequence *sequence)
{
    struct function_reader *functions = reader->functions;
    struct line_table table = *functions->table;
    if (sequence && reader->ranges.count <= 1)
        table.program = sequence->program;
    const struct address_range everything = {0, UINT64_MAX};
    bool has_ranges = reader->ranges.count > 0;
    return line_table_spans(&table, functions->frames.file->binary, has_ranges ? reader->ranges.items : &everything,
                            has_ranges ? reader->ranges.count : 1, &functions->lines,
                            functions->is_from_gcc ? &functions->markers : NULL);
}

static struct error *open_table(struct twin_reader *reader)
{
    struct function_reader *functions = reader->functions;
    if (functions->table)
        return NULL;
    TRY(frame_reader_open_table(&functions->frames, reader->unit, reader->tree->cu, &functions->table));
    if (!functions->table)
        return error_new("a unit has no line table");
    return line_table_sequences(functions->table, functions->frames.file->binary, &reader->sequences);
}

static struct error *describe(struct twin_reader *reader, Dwarf_Die *die, struct twin *twin)
{
    struct function_reader *functions = reader->functions;
    struct arena *arena = functions->frames.arena;
    TRY(open_table(reader));
    twin->source.frame = frame_reader_read(&functions->frames, die, NULL);
    const char *producer = die_string(reader->tree, DW_AT_producer);
    twin->source.producer = producer ? producer : "";
    const struct line_sequence *sequence = choose_sequence(reader, twin);
    bool had_code = dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges);
    twin->detail = reader->ranges.count ? TWIN_WHOLE : sequence && had_code ? TWIN_HAS_LINES : TWIN_DECLARED;
    if (twin->detail == TWIN_DECLARED)
        return NULL;
    TRY(read_lines(reader, sequence));
    if (twin->detail == TWIN_WHOLE)
        TRY(function_reader_read(functions, die, &twin->source));
    else
        VECTOR_EACH(span, &functions->lines)
            VECTOR_PUSH(&twin->source.intervals,
                        (struct source_interval){span->start, span->end, twin->source.frame,
                                                 line_table_path(functions->table, span->file, arena), span->line,
                                                 span->discriminator, source_column_bit(span->column)});
    if (twin->detail == TWIN_HAS_LINES)
        statements_list(&functions->markers, functions->table, arena, (struct address_range){0, UINT64_MAX},
                        &twin->marked);
    read_calls(die, &twin->calls);
    return read_frames(&functions->frames, die, twin);
}

static bool holds_a_site(const struct twin_reader *reader)
{
    const u64_vector *sites = &reader->search->twins->sites;
    VECTOR_EACH(range, &reader->ranges)
        if (VECTOR_COUNT_UP_TO(sites, range->end - 1) > VECTOR_COUNT_UP_TO(sites, range->start - 1))
            return true;
    return false;
}

static struct error *consider_function(struct twin_reader *reader, Dwarf_Die *die)
{
    reader->ranges.count = 0;
    if (dwarf_hasattr(die, DW_AT_low_pc) || dwarf_hasattr(die, DW_AT_ranges))
        TRY(frame_reader_ranges(&reader->functions->frames, die, &reader->ranges));
    address_ranges_normalize(&reader->ranges);
    if (holds_a_site(reader))
        read_calls(die, &reader->findings->calls);
    const char *name = name_of(die);
    if (!name)
        return NULL;
    const struct twin_search *search = reader->search;
    uint64_t hash = hash_of(symbol_stem(name));
    for (size_t i = VECTOR_COUNT_UP_TO(&search->names, hash) - 1; i != SIZE_MAX && search->names.items[i].key == hash;
         i--) {
        size_t number = search->names.items[i].second_key;
        const struct twin *wanted = &search->twins->list.items[number];
        struct twin_match match = {number, {.entry = wanted->entry, .symbol = wanted->symbol, .thunk = wanted->thunk}};
        if (VECTOR_RANGE_AT(&reader->ranges, wanted->thunk)) {
            match.twin.detail = TWIN_APART;
            VECTOR_PUSH(&reader->findings->matches, match);
        }
        /* With code elsewhere it is at most a namesake. */
        if (reader->ranges.count && !VECTOR_RANGE_AT(&reader->ranges, wanted->entry))
            continue;
        VECTOR_PUSH(&reader->findings->matches, match);
        TRY(describe(reader, die, &VECTOR_LAST(&reader->findings->matches)->twin));
    }
    return NULL;
}

struct error *twin_reader_read(const struct twin_search *search, struct function_reader *functions, Dwarf_Die *unit,
                               Dwarf_Die *tree, struct twin_findings *findings)
{
    CLEANUP(twin_reader_deinit)
    struct twin_reader reader = {
        .search = search, .functions = functions, .unit = unit, .tree = tree, .findings = findings};
    struct die_walk walk = {.die = *tree};
    while (die_walk_next(&walk, true))
        if (dwarf_tag(&walk.die) == DW_TAG_subprogram && !dwarf_hasattr(&walk.die, DW_AT_declaration))
            TRY(consider_function(&reader, &walk.die));
    return walk.failed ? error_from_libdw("the tree of a unit") : NULL;
}

void twin_findings_deinit(struct twin_findings *findings)
{
    VECTOR_EACH(match, &findings->matches)
        twin_deinit(&match->twin);
    VECTOR_DEINIT(&findings->matches);
    VECTOR_DEINIT(&findings->calls);
}
