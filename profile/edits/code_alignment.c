/*
 * Two builds optimize one line differently, and either may have no code for it. So a single line proves little, and
 * the lines are taken in runs that have all moved by the same distance. Each new run has a price.
 */
#include "profile/edits/code_alignment.h"

#include <math.h>

enum {
    LIKENESS_SCORE = 9, /* for equal lines */
    PAIR_SCORE = -2,
    NO_CODE_SCORE = -2,
    NEW_RUN_SCORE = -6,
    NO_SCORE = INT32_MIN / 2,
    MOST_DETOUR = 256, /* by which a line may have moved more than the first or the last one */
    MOST_CELLS = 1 << 24,
    FIRST_COLUMN = 1 << 1, /* as a set */
};

static const double LEAST_LIKENESS = 0.6, UNKNOWN_LIKENESS = 0.6, INDENTED_LIKENESS = 0.8, CALL_ON_ONE_SIDE = 0.7;

/* An old line at one shift. Row 0 is the declaration. */
struct cell {
    int32_t score;
    uint32_t before; /* the cell of the last line before it that was kept */
};

struct table {
    const struct code_line *rows; /* from row 1 on */
    size_t height, width;
    int64_t least_shift;
    const struct code_line **new_lines; /* by offset */
    size_t new_count;
    struct cell *cells;
    uint32_t *best_up_to; /* for each new offset, the best cell of earlier rows that lies there or above */
    size_t reach;         /* of that array */
};

/* A line that was optimized more has a part of the other's columns. */
static double set_likeness(uint64_t a, uint64_t b)
{
    double common = __builtin_popcountll(a & b);
    return (common / __builtin_popcountll(a | b) + common / MIN_OF(__builtin_popcountll(a), __builtin_popcountll(b))) /
           2;
}

static double likeness(const struct code_line *a, const struct code_line *b)
{
    double result = UNKNOWN_LIKENESS;
    if (a->columns && b->columns)
        result = set_likeness(a->columns, b->columns);
    if (a->columns & (a->columns - 1) && b->columns & (b->columns - 1))
        result = fmax(result, INDENTED_LIKENESS * set_likeness(a->columns >> __builtin_ctzll(a->columns),
                                                               b->columns >> __builtin_ctzll(b->columns)));
    if (!a->callees || !b->callees)
        return a->callees || b->callees ? CALL_ON_ONE_SIDE * result : result;
    /* Either sign is enough: a new argument moves columns, and a callee may be renamed. */
    double calls = set_likeness(a->callees, b->callees);
    return LEAST_LIKENESS * fmax(result, calls) + (1 - LEAST_LIKENESS) * fmin(result, calls);
}

/* Not above 0 if the cell lies outside the function. */
static int64_t place_of(const struct table *table, size_t cell)
{
    size_t row = cell / table->width;
    return row ? (int64_t)(table->rows[row - 1].offset + cell % table->width) + table->least_shift : 0;
}

static const struct code_line *new_line_at(const struct table *table, size_t place)
{
    return place < table->new_count ? table->new_lines[place] : NULL;
}

static void fill_row(struct table *table, size_t row)
{
    struct cell *cells = table->cells;
    size_t first = row * table->width, end = first + table->width;
    for (size_t cell = first; cell < end; cell++) {
        int64_t place = place_of(table, cell);
        cells[cell].score = NO_SCORE;
        if (place <= 0)
            continue;
        uint32_t above = (uint32_t)(cell - table->width), other = table->best_up_to[place - 1];
        bool goes_on = cells[above].score >= cells[other].score + NEW_RUN_SCORE;
        const struct code_line *line = new_line_at(table, (size_t)place);
        int32_t own = line
                          ? (int32_t)lround((double)LIKENESS_SCORE * likeness(&table->rows[row - 1], line)) + PAIR_SCORE
                          : NO_CODE_SCORE;
        cells[cell] = (struct cell){own + (goes_on ? cells[above].score : cells[other].score + NEW_RUN_SCORE),
                                    goes_on ? above : other};
    }
    uint32_t best = table->best_up_to[0];
    int64_t start = place_of(table, first);
    for (size_t place = (size_t)MAX_OF(start, 1); place < table->reach; place++) {
        size_t cell = first + (size_t)((int64_t)place - start);
        best = cell < end && cells[cell].score > cells[best].score ? (uint32_t)cell : best;
        if (cells[best].score > cells[table->best_up_to[place]].score)
            table->best_up_to[place] = best;
    }
}

/* Losing the last lines costs as a new run does. Of equal ends, the one that has not moved wins. */
static size_t best_end(const struct table *table)
{
    size_t first = table->height * table->width, best = first + (size_t)-table->least_shift;
    for (size_t cell = first; cell < first + table->width; cell++)
        best = table->cells[cell].score > table->cells[best].score ? cell : best;
    size_t cut = table->best_up_to[table->reach - 1];
    return table->cells[cut].score + NEW_RUN_SCORE > table->cells[best].score ? cut : best;
}

/* Every function has a brace in the first column. */
static bool is_telling(const struct code_line *line)
{
    return line->offset && (line->columns != FIRST_COLUMN || line->callees);
}

static size_t trace_back(const struct table *table, size_t *places)
{
    size_t found = 0;
    for (size_t cell = best_end(table); cell >= table->width; cell = table->cells[cell].before) {
        size_t row = cell / table->width, place = (size_t)place_of(table, cell);
        const struct code_line *old = &table->rows[row - 1], *new = new_line_at(table, place);
        found += is_telling(old) && new && likeness(old, new) >= LEAST_LIKENESS;
        places[old->offset] = place;
    }
    return found;
}

/* Lines between two that have moved alike have done so too, and so have those after the last. */
static void fill_gaps(size_t *places, size_t count)
{
    for (size_t known = 0, next = 1; next <= count; next++) {
        if (next < count && places[next] == LINE_GONE)
            continue;
        if (next == count || places[next] - places[known] == next - known)
            for (size_t offset = known + 1; offset < next; offset++)
                places[offset] = places[offset - 1] + 1;
        known = next;
    }
}

size_t code_lines_telling(const code_lines *code)
{
    size_t count = 0;
    VECTOR_EACH(line, code)
        count += is_telling(line);
    return count;
}

bool code_lines_are_equal(const code_lines *old, const code_lines *new)
{
    return old->count == new->count &&memcmp(old->items, new->items, old->count * sizeof *old->items) == 0;
}

size_t code_lines_align(const code_lines *old, const code_lines *new, size_t *places)
{
    int64_t old_last = (int64_t)VECTOR_LAST(old)->offset, new_last = (int64_t)VECTOR_LAST(new)->offset;
    bool stays = !old_last || !new_last || code_lines_are_equal(old, new);
    for (size_t offset = 0; offset <= (size_t)old_last; offset++)
        places[offset] = stays || !offset ? offset : LINE_GONE;
    if (stays)
        return MIN_OF(code_lines_telling(old), code_lines_telling(new));
    int64_t growth = new_last - old_last, most_shift = MIN_OF(MAX_OF(growth, 0) + MOST_DETOUR, new_last);
    struct table table = {.rows = old->items + !old->items[0].offset,
                          .height = old->count - !old->items[0].offset,
                          .least_shift = MAX_OF(MIN_OF(growth, 0) - MOST_DETOUR, -old_last),
                          .new_count = (size_t)new_last + 1,
                          .reach = (size_t)(old_last + most_shift) + 1};
    table.width = (size_t)(most_shift - table.least_shift) + 1;
    if (table.height * table.width > MOST_CELLS)
        return 0;
    AUTO_FREE const struct code_line **new_lines = table.new_lines = memory_zeroed(table.new_count, sizeof *new_lines);
    AUTO_FREE struct cell *cells = table.cells = memory_zeroed((table.height + 1) * table.width, sizeof *cells);
    AUTO_FREE uint32_t *best_up_to = table.best_up_to = memory_zeroed(table.reach, sizeof *best_up_to);
    VECTOR_EACH(line, new)
        new_lines[line->offset] = line;
    uint32_t declaration = (uint32_t)-table.least_shift;
    for (size_t cell = 0; cell < table.width; cell++)
        cells[cell].score = cell == declaration ? 0 : NO_SCORE;
    for (size_t place = 0; place < table.reach; place++)
        best_up_to[place] = declaration;
    for (size_t row = 1; row <= table.height; row++)
        fill_row(&table, row);
    size_t found = trace_back(&table, places);
    fill_gaps(places, (size_t)old_last + 1);
    return found;
}
