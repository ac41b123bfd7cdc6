/* Two builds optimize one line differently, and either may have no code for it. So a single line proves little. */
#include "profile/edits/code_alignment.h"

#include "profile/edits/run_alignment.h"

#include <math.h>

enum {
    LIKENESS_SCORE = 9, /* for equal lines */
    PAIR_SCORE = -2,
    NO_CODE_SCORE = -2,
    NEW_RUN_SCORE = -6,
    FIRST_COLUMN = 1 << 1, /* as a set */
};

static const double LEAST_LIKENESS = 0.6, UNKNOWN_LIKENESS = 0.6, INDENTED_LIKENESS = 0.8, CALL_ON_ONE_SIDE = 0.7;

struct new_code {
    const struct code_line **lines; /* by offset */
    size_t count;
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

static const struct code_line *new_line_at(const struct new_code *new, size_t place)
{
    return place < new->count ? new->lines[place] : NULL;
}

static int32_t score_pair(const void *new_code, const struct code_line *old, struct run_step step)
{
    const struct code_line *new = new_line_at(new_code, step.place);
    return new ? (int32_t)lround((double)LIKENESS_SCORE * likeness(old, new)) + PAIR_SCORE : NO_CODE_SCORE;
}

/* Every function has a brace in the first column. */
static bool is_telling(const struct code_line *line)
{
    return line->offset && (line->columns != FIRST_COLUMN || line->callees);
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
    size_t old_last = VECTOR_LAST(old)->offset, new_last = VECTOR_LAST(new)->offset;
    if (!old_last || !new_last || code_lines_are_equal(old, new)) {
        for (size_t offset = 0; offset <= old_last; offset++)
            places[offset] = offset;
        return MIN_OF(code_lines_telling(old), code_lines_telling(new));
    }
    AUTO_FREE const struct code_line **lines = memory_zeroed(new_last + 1, sizeof *lines);
    VECTOR_EACH(line, new)
        lines[line->offset] = line;
    const struct new_code new_code = {lines, new_last + 1};
    AUTO_FREE struct run_step *steps = memory_zeroed(old->count, sizeof *steps);
    runs_align(&(struct run_search){.old = old,
                                    .new_last = new_last,
                                    .variants = 1,
                                    .new_run_score = NEW_RUN_SCORE,
                                    .score = score_pair,
                                    .context = &new_code},
               steps);
    runs_to_places(old, steps, places, old_last + 1);
    size_t found = 0;
    for (size_t i = 0; i < old->count; i++) {
        const struct code_line *line = new_line_at(&new_code, steps[i].place);
        found += is_telling(&old->items[i]) && line && likeness(&old->items[i], line) >= LEAST_LIKENESS;
    }
    return found;
}
