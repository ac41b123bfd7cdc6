#include "binary/dwarf/function_reader.h"

#include "base/text.h"
#include "binary/dwarf/statements.h"

#include <dwarf.h>

enum {
    ATTRIBUTE_GNU_ENTRY_VIEW = 0x2138 /* missing from dwarf.h */
};

/* The innermost frame of a stretch of code. It ends early if the next piece starts sooner. */
struct piece {
    uint64_t start, end;
    const struct source_frame *frame;
};

struct open_frame {
    size_t depth; /* of its DIE */
    const struct source_frame *frame;
};

struct inline_tree {
    VECTOR(struct piece) pieces; /* sorted */
    VECTOR(struct open_frame) stack;
    address_ranges ranges; /* of the DIE at hand */
    frame_starts starts;
};

static void inline_tree_deinit(struct inline_tree *tree)
{
    VECTOR_DEINIT(&tree->pieces);
    VECTOR_DEINIT(&tree->stack);
    VECTOR_DEINIT(&tree->ranges);
    VECTOR_DEINIT(&tree->starts);
}

static void put_piece(struct inline_tree *tree, struct piece piece)
{
    size_t place = VECTOR_COUNT_UP_TO(&tree->pieces, piece.start);
    if (place && tree->pieces.items[place - 1].start == piece.start) {
        tree->pieces.items[place - 1] = piece;
        return;
    }
    VECTOR_RESERVE(&tree->pieces, 1);
    memmove(tree->pieces.items + place + 1, tree->pieces.items + place, (tree->pieces.count - place) * sizeof piece);
    tree->pieces.items[place] = piece;
    tree->pieces.count++;
}

/* A range splits only the piece that it starts in. That is LLVM's rule, and it shows where gcc's siblings overlap. */
static void cover(struct inline_tree *tree, const struct source_frame *frame)
{
    VECTOR_EACH(range, &tree->ranges) {
        struct piece *around = VECTOR_RANGE_AT(&tree->pieces, range->start);
        if (around) {
            struct piece outer = *around;
            around->end = range->start;
            if (range->end < outer.end)
                put_piece(tree, (struct piece){range->end, outer.end, outer.frame});
        }
        put_piece(tree, (struct piece){range->start, range->end, frame});
    }
}

/* The row that is number `view` among those at the address. Its line is 0 if there is none. */
static struct line_marker row_at(const struct function_reader *reader, uint64_t address, uint32_t view)
{
    const struct line_marker *markers = reader->markers.items;
    for (size_t i = VECTOR_COUNT_UP_TO(&reader->markers, address); i > 0 && markers[i - 1].address == address; i--)
        if (markers[i - 1].view == view)
            return markers[i - 1];
    const struct line_span *span = VECTOR_RANGE_AT(&reader->lines, address);
    return span ? (struct line_marker){.address = address, .file = span->file, .line = span->line}
                : (struct line_marker){0};
}

/* Without GCC's entry markers, as under -g1, an inlined call shows only its first instruction. */
static struct line_marker entry_row_of_call(const struct function_reader *reader, Dwarf_Die *die, uint64_t start)
{
    Dwarf_Attribute attribute;
    Dwarf_Addr entry = 0;
    Dwarf_Word view = 0;
    if (dwarf_formaddr(dwarf_attr(die, DW_AT_entry_pc, &attribute), &entry) != 0)
        return row_at(reader, start, UINT32_MAX);
    (void)dwarf_formudata(dwarf_attr(die, ATTRIBUTE_GNU_ENTRY_VIEW, &attribute), &view);
    return row_at(reader, entry, (uint32_t)view);
}

/*
 * GCC does not say where lambdas, OpenMP bodies and its other own functions are declared, yet counts their lines from
 * there. The row that opens each copy has that place. clang counts from 0 where it gives no line.
 */
static const struct source_frame *declared_at(struct function_reader *reader, const struct source_frame *frame,
                                              struct line_marker row)
{
    struct source_frame *declared = ARENA_NEW(reader->frames.arena, struct source_frame);
    *declared = *frame;
    declared->declaration_line = row.line;
    if (row.line)
        declared->file = line_table_path(reader->table, row.file, reader->frames.arena);
    return declared;
}

static struct error *read_inlined_calls(struct function_reader *reader, Dwarf_Die *root,
                                        const struct source_frame *outermost, struct inline_tree *tree)
{
    VECTOR_PUSH(&tree->stack, (struct open_frame){0, outermost});
    struct die_walk walk = {.die = *root};
    for (bool descend = true; die_walk_next(&walk, descend);) {
        int tag = dwarf_tag(&walk.die);
        descend = tag != DW_TAG_subprogram; /* a nested function is one of its own */
        while (VECTOR_LAST(&tree->stack)->depth >= walk.depth)
            tree->stack.count--;
        if (tag != DW_TAG_inlined_subroutine)
            continue;
        if (tree->stack.count > SOURCE_MOST_INLINE_DEPTH) {
            reader->too_deep = true;
            return error_detail(error_new("%s has calls inlined more than %d deep, which is the limit", outermost->name,
                                          SOURCE_MOST_INLINE_DEPTH),
                                "Mark one of the functions in that chain noinline.");
        }
        const struct source_frame *caller = VECTOR_LAST(&tree->stack)->frame;
        const struct source_frame *frame = frame_reader_read(&reader->frames, &walk.die, caller);
        TRY(frame_reader_extents(&reader->frames, &walk.die, &tree->ranges));
        if (reader->is_from_gcc && !frame->declaration_line && tree->ranges.count)
            frame = declared_at(reader, frame, entry_row_of_call(reader, &walk.die, tree->ranges.items[0].start));
        VECTOR_PUSH(&tree->stack, (struct open_frame){walk.depth, frame});
        if (reader->is_from_gcc)
            VECTOR_EACH(range, &tree->ranges)
                VECTOR_PUSH(&tree->starts, (struct frame_start){range->start, frame});
        address_ranges_drop_empty(&tree->ranges);
        cover(tree, frame);
    }
    return walk.failed ? error_from_libdw("the tree of a function") : NULL;
}

static bool is_split_part(const struct symbol *symbol)
{
    return symbol && (text_ends_with(symbol->name, ".cold") || strstr(symbol->name, ".cold.") ||
                      strstr(symbol->name, ".__part.") || text_ends_with(symbol->name, ".eh"));
}

/* Compilers list the entry's range first, but a tool that rewrites debug info may sort them. */
static uint64_t choose_entry(const struct binary *binary, const address_ranges *ranges)
{
    if (ranges->count > 1)
        VECTOR_EACH(range, ranges)
            if (!is_split_part(binary_symbol_at(binary, range->start)))
                return range->start;
    return ranges->items[0].start;
}

static void add_interval(struct source_function *function, struct source_interval interval)
{
    struct source_interval *last = function->intervals.count ? VECTOR_LAST(&function->intervals) : NULL;
    if (last && last->end == interval.start && last->frame == interval.frame && last->file == interval.file &&
        last->line == interval.line && last->discriminator == interval.discriminator) {
        last->end = interval.end;
        last->columns |= interval.columns;
    } else {
        VECTOR_PUSH(&function->intervals, interval);
    }
}

static void join_range(struct function_reader *reader, const struct inline_tree *tree, struct address_range range,
                       struct source_function *function)
{
    /* How many pieces and lines start at or before the address. */
    size_t pieces = VECTOR_COUNT_UP_TO(&tree->pieces, range.start);
    size_t lines = VECTOR_COUNT_UP_TO(&reader->lines, range.start);
    for (uint64_t address = range.start; address < range.end;) {
        uint64_t next_piece = pieces < tree->pieces.count ? tree->pieces.items[pieces].start : UINT64_MAX;
        uint64_t next_line = lines < reader->lines.count ? reader->lines.items[lines].start : UINT64_MAX;
        struct source_interval interval = {.start = address, .frame = function->frame};
        interval.end = MIN_OF(range.end, MIN_OF(next_piece, next_line));
        if (pieces && address < tree->pieces.items[pieces - 1].end) {
            interval.frame = tree->pieces.items[pieces - 1].frame;
            interval.end = MIN_OF(interval.end, tree->pieces.items[pieces - 1].end);
        }
        if (lines && address < reader->lines.items[lines - 1].end) {
            const struct line_span *line = &reader->lines.items[lines - 1];
            interval.file = line_table_path(reader->table, line->file, reader->frames.arena);
            interval.line = line->line;
            interval.discriminator = line->discriminator;
            interval.columns = source_column_bit(line->column);
            interval.end = MIN_OF(interval.end, line->end);
        }
        add_interval(function, interval);
        address = interval.end;
        pieces += address == next_piece;
        lines += address == next_line;
    }
}

struct error *function_reader_read(struct function_reader *reader, Dwarf_Die *die, struct source_function *function)
{
    const struct binary *binary = reader->frames.file->binary;
    CLEANUP(inline_tree_deinit) struct inline_tree tree = {0};
    TRY(frame_reader_ranges(&reader->frames, die, &tree.ranges));
    if (tree.ranges.count == 0)
        return error_new("a function has no code");
    function->frame = frame_reader_read(&reader->frames, die, NULL);
    function->entry = choose_entry(binary, &tree.ranges);
    if (reader->is_from_gcc && !function->frame->declaration_line)
        function->frame = declared_at(reader, function->frame, row_at(reader, function->entry, 0));
    address_ranges_normalize(&tree.ranges);
    VECTOR_EACH(range, &tree.ranges)
        VECTOR_PUSH(&function->ranges, *range);
    cover(&tree, function->frame);
    TRY(read_inlined_calls(reader, die, function->frame, &tree));
    VECTOR_EACH(range, &function->ranges)
        join_range(reader, &tree, *range, function);
    AUTO_VECTOR marked_lines marked = {0};
    VECTOR_EACH(range, &function->ranges)
        statements_list(&reader->markers, reader->table, reader->frames.arena, *range, &marked);
    statements_place(&marked, &tree.starts, function);
    return NULL;
}
