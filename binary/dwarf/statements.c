#include "binary/dwarf/statements.h"

#include "base/file.h"

enum {
    MOST_STARTS = 256 /* that are looked at for one address, which keeps the cost in step with the table */
};

typedef VECTOR(const struct source_frame *) frame_list;

static void add_once(frame_list *frames, const struct source_frame *frame)
{
    VECTOR_EACH(known, frames)
        if (*known == frame)
            return;
    VECTOR_PUSH(frames, frame);
}

static void add_chain(frame_list *frames, const struct source_function *function, uint64_t address)
{
    const struct source_interval *interval = VECTOR_RANGE_AT(&function->intervals, address);
    for (const struct source_frame *frame = interval ? interval->frame : NULL; frame; frame = frame->caller)
        VECTOR_PUSH(frames, frame);
}

/* The frames that the markers at one address may belong to. */
struct candidates {
    frame_list open;  /* those that hold the address, or start at it */
    frame_list ended; /* those that hold the byte before it */
};

static void find_candidates(struct candidates *candidates, const struct source_function *function,
                            const frame_starts *starts, uint64_t address)
{
    candidates->open.count = candidates->ended.count = 0;
    add_chain(&candidates->open, function, address);
    add_chain(&candidates->ended, function, address - 1);
    size_t first = VECTOR_COUNT_UP_TO(starts, address - 1);
    for (size_t i = first; i < MIN_OF(starts->count, first + MOST_STARTS) && starts->items[i].address == address; i++)
        add_once(&candidates->open, starts->items[i].frame);
}

/* Where the frame's function is declared, if that is above the line; else 0. */
static uint32_t declaration_above(const struct source_frame *frame, const char *file, uint32_t line)
{
    return frame->declaration_line <= line && frame->file && !strcmp(path_base_name(frame->file), file)
               ? frame->declaration_line
               : 0;
}

static uint32_t nearest_declaration(const frame_list *frames, const char *file, uint32_t line)
{
    uint32_t nearest = 0;
    VECTOR_EACH(frame, frames)
        nearest = MAX_OF(nearest, declaration_above(*frame, file, line));
    return nearest;
}

/*
 * A line is of the function that is declared nearest above it. Of several copies each gets it, since they all pass
 * this address.
 */
static void place(struct source_function *function, const struct candidates *candidates,
                  const struct marked_line *marker)
{
    const char *file = marker->file;
    uint32_t open = nearest_declaration(&candidates->open, file, marker->line);
    uint32_t ended = nearest_declaration(&candidates->ended, file, marker->line), nearest = MAX_OF(open, ended);
    VECTOR_EACH(frame, ended > open ? &candidates->ended : &candidates->open)
        if (nearest && declaration_above(*frame, file, marker->line) == nearest)
            VECTOR_PUSH(&function->statements,
                        (struct source_statement){marker->address, *frame, marker->line, marker->column});
}

void statements_list(const line_markers *markers, struct line_table *table, struct arena *arena,
                     struct address_range range, marked_lines *lines)
{
    size_t i = range.start ? VECTOR_COUNT_UP_TO(markers, range.start - 1) : 0;
    for (; i < markers->count && markers->items[i].address < range.end; i++) {
        const struct line_marker *marker = &markers->items[i];
        const char *path = marker->begins_statement ? line_table_path(table, marker->file, arena) : NULL;
        if (path)
            VECTOR_PUSH(lines,
                        (struct marked_line){marker->address, path_base_name(path), marker->line, marker->column});
    }
}

void statements_place(const marked_lines *lines, frame_starts *starts, struct source_function *function)
{
    VECTOR_SORT_BY_KEY(starts);
    struct candidates candidates = {0};
    VECTOR_EACH(line, lines) {
        if (line == lines->items || line->address != line[-1].address)
            find_candidates(&candidates, function, starts, line->address);
        place(function, &candidates, line);
    }
    VECTOR_DEINIT(&candidates.open);
    VECTOR_DEINIT(&candidates.ended);
}
