#include "profile/edits/run_alignment.h"

enum {
    NO_SCORE = INT32_MIN / 2,
    MOST_DETOUR = 256, /* by which a line may have moved more than the first or the last one */
    LARGEST_SMALL_EDIT = 8,
    MOST_ROWS_BACK = 3, /* over which a small edit may reach */
    MOST_CELLS = 1 << 24,
};

/* An old line at one shift, in one variant. Row 0 is the declaration. */
struct cell {
    int32_t score;
    uint32_t before; /* the cell of the last line before it that was kept */
};

struct table {
    const struct run_search *search;
    size_t width;
    int64_t least_shift;
    struct cell *cells;
    uint32_t *best_up_to; /* for each new offset, the best cell of earlier rows that lies there or above */
    size_t reach;         /* of that array */
};

/* Not above 0 if the line then lies outside the function. */
static int64_t first_place_of(const struct table *table, size_t row)
{
    return (int64_t)table->search->old->items[row].offset + table->least_shift;
}

static uint32_t best_variant(const struct table *table, size_t row, size_t shift)
{
    size_t first = row * table->width + shift * table->search->variants, best = first;
    for (size_t cell = first; cell < first + table->search->variants; cell++)
        best = table->cells[cell].score > table->cells[best].score ? cell : best;
    return (uint32_t)best;
}

/* Improves the starts of new runs in this row, which are numbered by shift, by those that follow an earlier row. */
static void try_small_edits(const struct table *table, size_t row, size_t earlier, struct cell *starts)
{
    const struct run_search *search = table->search;
    size_t gap = search->old->items[row].offset - search->old->items[earlier].offset, skipped = row - earlier - 1;
    size_t shifts = table->width / search->variants;
    int32_t scores[LARGEST_SMALL_EDIT + 1];
    for (size_t size = 0; size <= LARGEST_SMALL_EDIT; size++)
        scores[size] = search->score_small_edit(skipped ? 1 : gap, MAX_OF(size, (size_t)1) + skipped);
    for (size_t from = 0; from < shifts; from++) {
        uint32_t before = best_variant(table, earlier, from);
        size_t least = from - MIN_OF(from, MIN_OF(gap - 1, (size_t)LARGEST_SMALL_EDIT));
        /* A line of code that is skipped was removed, so the next has come nearer. */
        size_t end = skipped ? from : MIN_OF(from + LARGEST_SMALL_EDIT + 1, shifts);
        for (size_t shift = least; shift < end; shift++) {
            int32_t score = table->cells[before].score + scores[MAX_OF(shift, from) - MIN_OF(shift, from)];
            if (score > starts[shift].score)
                starts[shift] = (struct cell){score, before};
        }
    }
}

static void score_row(struct table *table, size_t row)
{
    const struct run_search *search = table->search;
    struct cell *cells = table->cells;
    size_t shifts = table->width / search->variants;
    int64_t first_place = first_place_of(table, row);
    AUTO_FREE struct cell *starts = memory_zeroed(shifts, sizeof *starts);
    for (size_t shift = 0; shift < shifts; shift++) {
        uint32_t before = table->best_up_to[MAX_OF(first_place + (int64_t)shift - 1, 0)];
        starts[shift] = (struct cell){cells[before].score + search->new_run_score, before};
    }
    for (size_t back = 1; search->score_small_edit && back <= MIN_OF(row, (size_t)MOST_ROWS_BACK); back++)
        try_small_edits(table, row, row - back, starts);
    for (size_t shift = 0, cell = row * table->width; shift < shifts; shift++) {
        int64_t place = first_place + (int64_t)shift;
        for (size_t variant = 0; variant < search->variants; variant++, cell++) {
            struct cell goes_on = {cells[cell - table->width].score, (uint32_t)(cell - table->width)};
            cells[cell] = goes_on.score >= starts[shift].score ? goes_on : starts[shift];
            if (place > 0)
                cells[cell].score +=
                    search->score(search->context, &search->old->items[row], (struct run_step){(size_t)place, variant});
            else
                cells[cell].score = NO_SCORE;
        }
    }
}

static void note_best(struct table *table, size_t row)
{
    const struct cell *cells = table->cells;
    size_t variants = table->search->variants, end = (row + 1) * table->width;
    uint32_t best = table->best_up_to[0];
    int64_t start = first_place_of(table, row);
    for (size_t place = (size_t)MAX_OF(start, 1); place < table->reach; place++) {
        size_t first = row * table->width + (size_t)((int64_t)place - start) * variants;
        for (size_t cell = first; cell < MIN_OF(first + variants, end); cell++)
            best = cells[cell].score > cells[best].score ? (uint32_t)cell : best;
        if (cells[best].score > cells[table->best_up_to[place]].score)
            table->best_up_to[place] = best;
    }
}

/* Losing the last lines costs as a new run does. Of equal ends, the one that has not moved wins. */
static int32_t trace_back(const struct table *table, struct run_step *steps)
{
    const struct run_search *search = table->search;
    const struct cell *cells = table->cells;
    size_t first = (search->old->count - 1) * table->width, best = first + table->best_up_to[0];
    for (size_t cell = first; cell < first + table->width; cell++)
        best = cells[cell].score > cells[best].score ? cell : best;
    size_t cut = table->best_up_to[table->reach - 1];
    int32_t whole = cells[best].score, shortened = cells[cut].score + search->new_run_score;
    size_t cell = shortened > whole ? cut : best;
    for (size_t row = search->old->count - 1; row; row--) {
        if (cell < row * table->width)
            continue;
        size_t column = cell - row * table->width;
        steps[row] = (struct run_step){(size_t)first_place_of(table, row) + column / search->variants,
                                       column % search->variants};
        cell = cells[cell].before;
    }
    return MAX_OF(whole, shortened);
}

int32_t runs_align(const struct run_search *search, struct run_step *steps)
{
    size_t height = search->old->count;
    for (size_t row = 0; row < height; row++)
        steps[row] = (struct run_step){.place = row ? LINE_GONE : 0};
    int64_t old_last = (int64_t)VECTOR_LAST(search->old)->offset, new_last = (int64_t)search->new_last;
    int64_t growth = new_last - old_last, most_shift = MIN_OF(MAX_OF(growth, 0) + MOST_DETOUR, new_last);
    struct table table = {.search = search,
                          .least_shift = MAX_OF(MIN_OF(growth, 0) - MOST_DETOUR, -old_last),
                          .reach = (size_t)(old_last + most_shift) + 1};
    table.width = ((size_t)(most_shift - table.least_shift) + 1) * search->variants;
    if (height * table.width > MOST_CELLS)
        return NO_SCORE;
    AUTO_FREE struct cell *cells = table.cells = memory_zeroed(height * table.width, sizeof *cells);
    AUTO_FREE uint32_t *best_up_to = table.best_up_to = memory_zeroed(table.reach, sizeof *best_up_to);
    uint32_t declaration = (uint32_t)((size_t)-table.least_shift * search->variants);
    for (size_t cell = 0; cell < table.width; cell++)
        cells[cell].score = cell == declaration ? 0 : NO_SCORE;
    for (size_t place = 0; place < table.reach; place++)
        best_up_to[place] = declaration;
    for (size_t row = 1; row < height; row++) {
        score_row(&table, row);
        note_best(&table, row);
    }
    return trace_back(&table, steps);
}

/* Lines between two that have moved alike have done so too, and so have those after the last. */
void runs_to_places(const code_lines *old, const struct run_step *steps, size_t *places, size_t count)
{
    for (size_t offset = 0; offset < count; offset++)
        places[offset] = LINE_GONE;
    for (size_t i = 0; i < old->count; i++)
        places[old->items[i].offset] = steps[i].place;
    for (size_t known = 0, next = 1; next <= count; next++) {
        if (next < count && places[next] == LINE_GONE)
            continue;
        if (next == count || places[next] - places[known] == next - known)
            for (size_t offset = known + 1; offset < next; offset++)
                places[offset] = places[offset - 1] + 1;
        known = next;
    }
}
