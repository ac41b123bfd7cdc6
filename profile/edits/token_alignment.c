/*
 * Most lines have a token where a block's statements start, and few have one in each of five columns. So a line's
 * match counts by how rare such a match is among the lines around it.
 */
#include "profile/edits/token_alignment.h"

#include <math.h>

enum {
    NEW_RUN_SCORE = -8 * SCORE_UNIT,
    SMALL_EDIT_SCORE = -4 * SCORE_UNIT, /* for one line added or removed, at one place */
    KEPT_COLUMN_SCORE = 3 * SCORE_UNIT / 4,
    EDITED_SCORE = -5 * SCORE_UNIT / 2,
    NO_TOKENS_SCORE = -6 * SCORE_UNIT,
    NO_CALL_SCORE = -SCORE_UNIT, /* a call may be implicit, or a macro's */
    CLOSING_SCORE = 2 * SCORE_UNIT,
    INDENTED_SCORE = -SCORE_UNIT / 2,
    MOST_WEIGHED_COLUMNS = 3,
    SURROUNDINGS = 96,  /* lines on either side */
    LEAST_GROWTH = 100, /* a function may have doubled, and gained so many lines more */
    USUAL_GROWTH = 32,
};

static const double UNUSUAL_WEIGHT = 0.1, WIDEST_GAP = 8;
static const int INDENTS[] = {0, 4, -4, 2, -2, 1, -1, 3, -3, 8, -8};

/* How well an old line matches those around its place. */
struct chance {
    double lines, column_weights, calls;
};

struct matcher {
    const code_lines *code;
    const struct source_tokens *tokens;
    size_t start, body_end;
    struct chance *chances; /* numbered as the code */
};

static struct token_line line_at(const struct source_tokens *tokens, size_t index)
{
    return index < tokens->lines.count ? tokens->lines.items[index] : (struct token_line){0};
}

static uint64_t indent(uint64_t columns, size_t variant)
{
    unsigned distance = (unsigned)INDENTS[variant] % 64;
    return columns << distance | columns >> (64 - distance) % 64;
}

static bool has_columns(struct token_line line, uint64_t columns)
{
    return line.starts && !(columns & ~line.starts);
}

/* Of two lines that have the columns, the one with fewer other tokens is the likelier. */
static double column_weight(struct token_line line, uint64_t columns)
{
    double weight = columns & ~line.usual ? UNUSUAL_WEIGHT : 1;
    for (int left = MIN_OF(__builtin_popcountll(columns), (int)MOST_WEIGHED_COLUMNS); left; left--)
        weight /= MAX_OF(__builtin_popcountll(line.usual), 1);
    return weight;
}

/* An edit leaves the columns before it. */
static int32_t score_edited(struct token_line line, uint64_t columns)
{
    uint64_t missing = columns & ~line.starts;
    int kept = __builtin_popcountll(columns & ((missing & -missing) - 1));
    return EDITED_SCORE + KEPT_COLUMN_SCORE * MIN_OF(kept, (int)MOST_WEIGHED_COLUMNS);
}

static struct chance chance_of(const struct matcher *matcher, const struct code_line *old)
{
    struct chance chance = {0};
    size_t middle = MIN_OF(matcher->start + old->offset, matcher->tokens->lines.count);
    for (size_t index = middle - MIN_OF(middle, (size_t)SURROUNDINGS); index < middle + SURROUNDINGS; index++) {
        struct token_line line = line_at(matcher->tokens, index);
        chance.lines += line.starts != 0;
        chance.column_weights += has_columns(line, old->columns) ? column_weight(line, old->columns) : 0;
        chance.calls += (line.names & old->callees) != 0;
    }
    /* A short file says little of chance. */
    chance.lines = fmax(chance.lines, (double)SURROUNDINGS / 2);
    return chance;
}

static int32_t score_of_odds(double odds)
{
    return (int32_t)lround((double)SCORE_UNIT * log(fmax(odds, 0.5)));
}

/* The last code is mostly that of the closing brace, or of the line before it. */
static bool is_closing_line(const struct matcher *matcher, const struct code_line *old, size_t index)
{
    return old == VECTOR_LAST(matcher->code) && matcher->body_end - index - 1 < (old->columns ? 2U : 1U);
}

static int32_t score_line(const void *context, const struct code_line *old, struct run_step step)
{
    const struct matcher *matcher = context;
    const struct chance *chance = &matcher->chances[old - matcher->code->items];
    size_t index = matcher->start + step.place;
    struct token_line line = line_at(matcher->tokens, index);
    if (!line.starts)
        return NO_TOKENS_SCORE;
    int32_t score = step.variant ? INDENTED_SCORE : 0;
    uint64_t columns = indent(old->columns, step.variant);
    if (!has_columns(line, columns)) {
        score += score_edited(line, columns);
    } else if (columns) {
        double weight = column_weight(line, columns);
        score += score_of_odds(chance->lines * weight / (chance->column_weights + weight));
    }
    if (is_closing_line(matcher, old, index) && has_columns(line, columns))
        score += CLOSING_SCORE;
    if (line.names & old->callees)
        score += score_of_odds(chance->lines / (chance->calls + 1));
    else if (chance->calls > 0)
        score += NO_CALL_SCORE;
    /* Code from beyond the braces is that of a member's initializer, or was misplaced by the compiler. */
    return matcher->body_end && index >= matcher->body_end ? MIN_OF(score, score / 4) : score;
}

/* Short edits are the likelier, and so are those in a wide gap. */
static int32_t score_small_edit(size_t gap, size_t size)
{
    return SMALL_EDIT_SCORE +
           (int32_t)lround((double)SCORE_UNIT * (log(fmin((double)gap, WIDEST_GAP)) - 1.5 * log((double)size)));
}

/* On the line of a defaulted function, clang gives the columns of its class. */
bool tokens_fit(const code_lines *code, const struct source_tokens *tokens, size_t start)
{
    VECTOR_EACH(old, code)
        if (!has_columns(line_at(tokens, start + old->offset), old->offset ? old->columns : 0))
            return false;
    return true;
}

/* A line without columns or calls is found only between two of its run that are. */
static size_t count_found(const struct matcher *matcher, const struct run_step *steps)
{
    size_t found = 0, waiting = 0, shift = 0;
    for (size_t i = 1; i < matcher->code->count; i++) {
        if (steps[i].place == LINE_GONE)
            continue;
        const struct code_line *old = &matcher->code->items[i];
        size_t index = matcher->start + steps[i].place;
        struct token_line line = line_at(matcher->tokens, index);
        bool fits = has_columns(line, indent(old->columns, steps[i].variant));
        if (line.names & old->callees || (old->columns ? fits : is_closing_line(matcher, old, index))) {
            found += 1 + (steps[i].place - old->offset == shift ? waiting : 0);
            waiting = 0;
            shift = steps[i].place - old->offset;
        } else {
            waiting += fits;
        }
    }
    return found + (steps[matcher->code->count - 1].place - VECTOR_LAST(matcher->code)->offset == shift ? waiting : 0);
}

size_t code_lines_with_columns(const code_lines *code)
{
    size_t count = 0;
    VECTOR_EACH(old, code)
        count += old->columns != 0;
    return count;
}

/* Half of the lines must be found, and better than by chance. False if they are not. */
static bool find_runs(const struct matcher *matcher, struct run_step *steps, int32_t *score)
{
    size_t last = VECTOR_LAST(matcher->code)->offset, lines = matcher->code->count - 1;
    size_t body = matcher->body_end ? matcher->body_end - matcher->start : 0;
    struct run_search search = {.old = matcher->code,
                                .new_last = MIN_OF(MAX_OF(body, last + USUAL_GROWTH), 2 * last + LEAST_GROWTH),
                                .variants = 1,
                                .new_run_score = NEW_RUN_SCORE,
                                .score = score_line,
                                .score_small_edit = score_small_edit,
                                .context = matcher};
    *score = runs_align(&search, steps);
    if (count_found(matcher, steps) < lines && code_lines_with_columns(matcher->code)) {
        AUTO_FREE struct run_step *indented = memory_zeroed(matcher->code->count, sizeof *indented);
        search.variants = COUNT_OF(INDENTS);
        int32_t other = runs_align(&search, indented);
        /* With more to choose from, more fits by chance. */
        if (other + SMALL_EDIT_SCORE / 2 > *score) {
            *score = other + SMALL_EDIT_SCORE / 2;
            memcpy(steps, indented, matcher->code->count * sizeof *steps);
        }
    }
    size_t found = count_found(matcher, steps);
    /* Two lines can hardly pay for an edit. */
    if (found == lines && lines <= 2)
        return *score >= SMALL_EDIT_SCORE;
    return 2 * found >= lines && *score >= SCORE_UNIT * (int32_t)(lines / 4 + lines - found);
}

struct placement tokens_align(const code_lines *code, const struct source_tokens *tokens, size_t start, size_t body_end)
{
    AUTO_FREE struct chance *chances = memory_zeroed(code->count, sizeof *chances);
    AUTO_FREE struct run_step *steps = memory_zeroed(code->count, sizeof *steps);
    const struct matcher matcher = {code, tokens, start, body_end, chances};
    struct placement placement = {0};
    for (size_t i = 0; i < code->count; i++) {
        chances[i] = chance_of(&matcher, &code->items[i]);
        steps[i].place = code->items[i].offset;
        placement.score += i ? score_line(&matcher, &code->items[i], steps[i]) : 0;
    }
    bool fits = tokens_fit(code, tokens, start);
    /* Without columns most places fit, so the calls have their say. */
    bool is_sure = code->count == 1
                       ? fits
                       : (fits && code_lines_with_columns(code)) || find_runs(&matcher, steps, &placement.score);
    for (size_t i = 0; i < code->count; i++)
        fits &= steps[i].place == code->items[i].offset;
    if (!is_sure && !fits)
        return (struct placement){0};
    placement.score += score_line(&matcher, &code->items[0], steps[0]);
    /* Other builds may have counts for lines after the last that had code in this one. */
    size_t count = VECTOR_LAST(code)->offset + 1;
    count = MIN_OF(MAX_OF(count, body_end > start ? body_end - start : 0), MOST_FORWARD_OFFSET + (size_t)1);
    VECTOR_RESERVE(&placement.places, count);
    placement.places.count = count;
    runs_to_places(code, steps, placement.places.items, count);
    for (size_t offset = 0; offset < count; offset++) {
        size_t *place = &placement.places.items[offset];
        placement.has_moved |= *place != offset;
        *place += *place == LINE_GONE ? 0 : start;
    }
    return placement;
}
