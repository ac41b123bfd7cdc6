/*
 * First each function is sought by its name. Overloads may fit equally well, and lambdas and what macros define have no
 * name in the text. Those are then sought where their neighbours have gone.
 */
#include "profile/edits/code_marks.h"

#include <math.h>
#include <string.h>

enum {
    CLEAR_SCORE = 6 * SCORE_UNIT,      /* leaves no doubt, alone or as a lead */
    UNDEFINED_SCORE = -3 * SCORE_UNIT, /* for a line without a body */
    UNNAMED_SCORE = -3 * SCORE_UNIT,
    MOST_CANDIDATES = 48, /* of each kind, on either side */
    NEARBY_LINES = 8,
    MOST_SMALL_LINES = 3,
    CONCLUSIVE_LINES = 6, /* do not all fit by chance */
};

/* A line that was found, by its indexes. */
struct landmark {
    uint64_t old, new;
};

struct placer {
    struct source_tokens tokens;
    VECTOR(struct landmark) landmarks;
};

/* The search for one function. */
struct contest {
    const struct source_mark *mark;
    const struct source_tokens *tokens;
    int64_t low, high; /* between which its declaration is expected */
    bool goes_by_place;
    struct placement best;
    int32_t best_score, second_score;
};

static bool is_operator(const struct source_mark *mark)
{
    return strcmp(mark->identifier, "operator") == 0;
}

static bool is_small(const struct source_mark *mark)
{
    return mark->code.count <= MOST_SMALL_LINES;
}

/* A lambda is an operator too. */
static bool may_be_in_place(const struct source_mark *mark, const struct source_tokens *tokens)
{
    size_t count;
    const struct token_name *names = source_tokens_find(tokens, mark->identifier, &count);
    bool is_defined = false;
    for (size_t i = 0; i < count; i++) {
        if (names[i].line == mark->line - 1)
            return true;
        is_defined |= names[i].body_end > 0;
    }
    return !is_defined || is_operator(mark) || mark->code.count == 1;
}

static bool is_edited(const struct marked_file *file, const struct source_tokens *tokens)
{
    size_t fitting = 0;
    bool names_agree = true;
    VECTOR_EACH(mark, &file->marks) {
        if (!tokens_fit(&mark->code, tokens, mark->line - 1))
            return true;
        fitting += code_lines_with_columns(&mark->code) - (mark->code.items[0].columns != 0);
        names_agree = names_agree && may_be_in_place(mark, tokens);
    }
    return !names_agree && fitting < CONCLUSIVE_LINES;
}

static void try_start(struct contest *contest, size_t start, const struct token_name *name)
{
    size_t body_end = name ? name->body_end : contest->tokens->lines.items[start].body_end;
    struct placement trial = tokens_align(&contest->mark->code, contest->tokens, start, body_end);
    trial.is_named = name != NULL;
    int64_t distance = MAX_OF(MAX_OF(contest->low - (int64_t)start, (int64_t)start - contest->high), 0);
    int32_t score = trial.score + (body_end ? 0 : UNDEFINED_SCORE) + (name ? 0 : UNNAMED_SCORE);
    if (contest->goes_by_place)
        score -= (int32_t)lround(2 * SCORE_UNIT * log1p((double)distance));
    /* Without a definition of that name, the lines must speak for themselves. */
    bool needs_proof =
        !(name && body_end) && (trial.has_moved || code_lines_with_columns(&contest->mark->code) > MOST_SMALL_LINES);
    if (!trial.places.count || (needs_proof && trial.score < CLEAR_SCORE)) {
        VECTOR_DEINIT(&trial.places);
        return;
    }
    contest->second_score = MAX_OF(contest->second_score, MIN_OF(score, contest->best_score));
    if (score <= contest->best_score) {
        VECTOR_DEINIT(&trial.places);
        return;
    }
    VECTOR_DEINIT(&contest->best.places);
    contest->best = trial;
    contest->best_score = score;
}

/* Tries the nearest definitions of its name, or the nearest other uses. Returns how many it tried. */
static size_t try_names(struct contest *contest, bool wants_bodies)
{
    size_t count, middle = 0, tried = 0;
    const struct token_name *names = source_tokens_find(contest->tokens, contest->mark->identifier, &count);
    while (middle < count && (int64_t)names[middle].line < contest->low)
        middle++;
    for (size_t side = 0; side < 2; side++) {
        size_t most = tried + (wants_bodies ? MOST_CANDIDATES : 2);
        for (size_t step = 0; step < (side ? middle : count - middle) && tried < most; step++) {
            size_t i = side ? middle - 1 - step : middle + step;
            if ((names[i].body_end > 0) != wants_bodies || (i && names[i - 1].line == names[i].line))
                continue;
            try_start(contest, names[i].line, &names[i]);
            tried++;
        }
    }
    return tried;
}

static struct contest contest_of(const struct placer *placer, const struct source_mark *mark)
{
    return (struct contest){.mark = mark,
                            .tokens = &placer->tokens,
                            .low = (int64_t)mark->line - 1,
                            .high = (int64_t)mark->line - 1,
                            .best_score = INT32_MIN,
                            .second_score = INT32_MIN};
}

static struct placement place_by_name(const struct placer *placer, const struct source_mark *mark)
{
    struct contest contest = contest_of(placer, mark);
    bool is_alone = try_names(&contest, true) == 1 && !is_operator(mark) && mark->code.count > 1;
    if (!is_alone && (contest.best_score < CLEAR_SCORE || contest.second_score > contest.best_score - CLEAR_SCORE))
        VECTOR_DEINIT(&contest.best.places);
    return contest.best;
}

static void expect_between_landmarks(struct contest *contest, const struct placer *placer)
{
    const struct landmark *landmarks = placer->landmarks.items;
    size_t old = contest->mark->line - 1, after = VECTOR_COUNT_UP_TO(&placer->landmarks, old);
    int64_t above = after ? (int64_t)(landmarks[after - 1].new - landmarks[after - 1].old) : 0;
    int64_t below = after < placer->landmarks.count ? (int64_t)(landmarks[after].new - landmarks[after].old) : above;
    contest->low += MIN_OF(above, below);
    contest->high += MAX_OF(above, below);
    contest->goes_by_place = true;
}

static struct placement place_by_neighbours(const struct placer *placer, const struct source_mark *mark)
{
    struct contest contest = contest_of(placer, mark);
    expect_between_landmarks(&contest, placer);
    /* An implicit constructor has the name of others, but stands on its class's line. */
    if (try_names(&contest, true) && !is_operator(mark) && (contest.best_score >= CLEAR_SCORE || !is_small(mark)))
        return contest.best;
    try_names(&contest, false);
    int64_t end = MIN_OF(contest.high + NEARBY_LINES + 1, (int64_t)placer->tokens.lines.count);
    for (int64_t start = MAX_OF(contest.low - NEARBY_LINES, 0); start < end; start++) {
        if (start > contest.low + MOST_CANDIDATES)
            start = MAX_OF(start, contest.high - MOST_CANDIDATES);
        if (start < end && placer->tokens.lines.items[start].starts)
            try_start(&contest, (size_t)start, NULL);
    }
    /* Without a name, any line near the declaration would do as well if the first run makes up for it. */
    if (contest.best.has_moved && !contest.best.is_named && contest.second_score > contest.best_score - SCORE_UNIT)
        VECTOR_DEINIT(&contest.best.places);
    return contest.best;
}

static void add_landmarks(struct placer *placer, const struct source_mark *mark, const struct placement *placement)
{
    if (!placement->places.count)
        return;
    VECTOR_EACH(line, &mark->code) {
        size_t place = placement->places.items[line->offset];
        if (place != LINE_GONE)
            VECTOR_PUSH(&placer->landmarks, (struct landmark){mark->line - 1 + line->offset, place});
    }
}

static int compare_landmarks(const void *left, const void *right)
{
    const struct landmark *a = left, *b = right;
    ORDER_BY(a->old, b->old);
    return compare_u64(a->new, b->new);
}

static struct placement *place_all(struct placer *placer, const struct marked_file *file)
{
    const struct source_mark *marks = file->marks.items;
    struct placement *placements = memory_zeroed(file->marks.count, sizeof *placements);
    for (size_t i = 0; i < file->marks.count; i++) {
        placements[i] = place_by_name(placer, &marks[i]);
        add_landmarks(placer, &marks[i], &placements[i]);
    }
    VECTOR_SORT(&placer->landmarks, compare_landmarks);
    for (size_t i = 0; i < file->marks.count; i++)
        if (!placements[i].places.count)
            placements[i] = place_by_neighbours(placer, &marks[i]);
    return placements;
}

struct placement *code_marks_place(const struct marked_file *file, const struct source_text *text, bool is_for_gcc)
{
    struct placer placer = {0};
    source_tokens_read(&placer.tokens, text, is_for_gcc);
    struct placement *placements = is_edited(file, &placer.tokens) ? place_all(&placer, file) : NULL;
    source_tokens_deinit(&placer.tokens);
    VECTOR_DEINIT(&placer.landmarks);
    return placements;
}
