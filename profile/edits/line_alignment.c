#include "profile/edits/line_alignment.h"

#include "base/map.h"
#include "base/memory.h"

#include <string.h>

enum {
    /* An edited line is cheaper than one removed and one added. */
    SAME_SCORE = 4,
    EDITED_SCORE = -1,
    GAP_SCORE = -1,
    LEAST_GROWTH = 100,   /* a function may have doubled, and gained so many lines more */
    MOST_CELLS = 1 << 28, /* for all the places that are tried for one function */
    MOST_COPIES = 32,     /* of one line, near which a function with a new head is sought */
    OFFSET_MASK = 0xffff,
};

enum step {
    STEP_PAIR,
    STEP_REMOVED,
    STEP_ADDED,
};

/* A line of the old function, and where the file has it now. */
struct clue {
    size_t offset, count;
    const struct line_place *copies;
};

struct search {
    const struct old_function *old;
    const struct file_hashes *file;
    line_hashes sorted_lines;
    key_set tried; /* starts */
    size_t cells_left, copies_left;
    int32_t best_score;
    size_t *best, *trial; /* places */
};

static size_t distance(size_t a, size_t b)
{
    return MAX_OF(a, b) - MIN_OF(a, b);
}

static bool is_nearer(const struct old_function *old, size_t start, size_t rival)
{
    return distance(start, old->index) < distance(rival, old->index);
}

static struct clue clue_at(const struct old_function *old, const struct file_hashes *file, size_t offset)
{
    struct clue clue = {.offset = offset};
    clue.copies = file_hashes_find(file, old->lines->items[offset], &clue.count);
    return clue;
}

static size_t find_unchanged(const struct old_function *old, const struct file_hashes *file)
{
    const line_hashes *lines = old->lines;
    struct clue declaration = clue_at(old, file, 0);
    size_t found = LINE_GONE;
    for (size_t i = 0; i < declaration.count; i++) {
        size_t start = declaration.copies[i].index;
        if (start + lines->count <= file->lines.count && file->heads.items[start] == old->head &&
            is_nearer(old, start, found) &&
            memcmp(file->lines.items + start, lines->items, lines->count * sizeof *lines->items) == 0)
            found = start;
    }
    return found;
}

/* Fills in the best step for each pair of lines, and returns how much of the window the best alignment takes. */
static size_t score_alignments(const uint32_t *body, size_t height, const uint32_t *window, size_t width,
                               uint8_t *steps, int32_t *score)
{
    AUTO_FREE int32_t *scores = memory_zeroed(width + 1, sizeof *scores);
    for (size_t column = 0; column < width; column++)
        scores[column + 1] = scores[column] + GAP_SCORE;
    for (size_t row = 0; row < height; row++) {
        int32_t diagonal = scores[0];
        scores[0] += GAP_SCORE;
        for (size_t column = 0; column < width; column++) {
            int32_t paired = diagonal + (body[row] == window[column] ? SAME_SCORE : EDITED_SCORE);
            int32_t removed = scores[column + 1] + GAP_SCORE, added = scores[column] + GAP_SCORE;
            diagonal = scores[column + 1];
            scores[column + 1] = MAX_OF(paired, MAX_OF(removed, added));
            steps[row * width + column] = scores[column + 1] == paired    ? STEP_PAIR
                                          : scores[column + 1] == removed ? STEP_REMOVED
                                                                          : STEP_ADDED;
        }
    }
    size_t end = 0;
    for (size_t column = 1; column <= width; column++)
        end = scores[column] >= scores[end] ? column : end;
    *score = scores[end];
    return end;
}

/* Half of its lines, not counting those that every function has. */
static bool has_kept_enough(const struct search *search)
{
    const line_hashes *old = search->old->lines;
    size_t telling = 0, same = 0;
    for (size_t i = 0; i < old->count; i++) {
        uint32_t hash = old->items[i];
        bool is_same = search->trial[i] != LINE_GONE && search->file->lines.items[search->trial[i]] == hash;
        if (!line_hash_is_telling(hash) || (i == 0 && !is_same))
            continue;
        telling++;
        same += is_same;
    }
    return same && 2 * same >= telling;
}

/* Aligns the lines after the declaration with those between `start` and `end`, and keeps the best result. */
static void try_place(struct search *search, size_t start, size_t end)
{
    const line_hashes *old = search->old->lines;
    size_t height = old->count - 1, width = end - start - 1;
    if (height * width > search->cells_left)
        return;
    search->cells_left -= height * width;
    AUTO_FREE uint8_t *steps = memory_zeroed(height * width + 1, 1);
    int32_t score;
    size_t column =
        score_alignments(old->items + 1, height, search->file->lines.items + start + 1, width, steps, &score);
    for (size_t i = 0; i < old->count; i++)
        search->trial[i] = i ? LINE_GONE : start;
    for (size_t row = height; row && column;) {
        enum step step = steps[(row - 1) * width + column - 1];
        if (step == STEP_PAIR)
            search->trial[row] = start + column;
        row -= step != STEP_ADDED;
        column -= step != STEP_REMOVED;
    }
    bool is_better =
        score > search->best_score || (score == search->best_score && is_nearer(search->old, start, search->best[0]));
    if (is_better && has_kept_enough(search)) {
        search->best_score = score;
        memcpy(search->best, search->trial, old->count * sizeof *search->best);
    }
}

static size_t farthest_end(const struct search *search, size_t start)
{
    return MIN_OF(start + 2 * search->old->lines->count + LEAST_GROWTH, search->file->lines.count);
}

static bool has_old_head(const struct search *search, size_t index)
{
    uint32_t head = search->file->heads.items[index];
    return head && line_hashes_have(search->old->file_heads, head);
}

static void try_same_declarations(struct search *search)
{
    struct clue declaration = clue_at(search->old, search->file, 0);
    for (size_t i = 0; i < declaration.count; i++) {
        size_t start = declaration.copies[i].index;
        if (search->file->heads.items[start] == search->old->head)
            try_place(search, start, farthest_end(search, start));
    }
}

/* A head that the file had before is another function's, however alike the two are. So is the code below it. */
static bool opens_other_function(const struct search *search, size_t index)
{
    return has_old_head(search, index) && !line_hashes_have(&search->sorted_lines, search->file->lines.items[index]);
}

/* Tries each new head whose function could hold this line. */
static void try_heads_above(struct search *search, size_t index)
{
    for (size_t start = index + 1; start-- > 0;) {
        if (farthest_end(search, start) <= index || opens_other_function(search, start))
            return;
        if (!search->file->heads.items[start] || has_old_head(search, start) || MAP_FIND(&search->tried, start, 0))
            continue;
        MAP_PUT(&search->tried, start, 0);
        size_t end = index + 1, farthest = farthest_end(search, start);
        while (end < farthest && !opens_other_function(search, end))
            end++;
        try_place(search, start, end);
    }
}

static size_t count_copies_before(const struct clue *clue, size_t index)
{
    size_t low = 0;
    for (size_t high = clue->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (clue->copies[middle].index < index)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The most that a place can score if it lacks so many of the lines after the declaration. */
static int32_t score_without(const struct search *search, size_t lacking)
{
    return SAME_SCORE * (int32_t)(search->old->lines->count - 1 - lacking) + EDITED_SCORE * (int32_t)lacking;
}

/* Goes outwards from where the line was. */
static void follow_clue(struct search *search, const struct clue *clue)
{
    size_t was = search->old->index + clue->offset;
    size_t after = count_copies_before(clue, was), before = after;
    for (size_t left = MIN_OF(clue->count, (size_t)MOST_COPIES); left && search->copies_left; left--) {
        bool goes_up = after == clue->count || (before && distance(clue->copies[before - 1].index, was) <=
                                                              distance(clue->copies[after].index, was));
        size_t index = clue->copies[goes_up ? --before : after++].index;
        bool is_perfect = search->best_score == score_without(search, 0);
        if (is_perfect && distance(index, was) >= distance(search->best[0], search->old->index))
            return;
        search->copies_left--;
        try_heads_above(search, index);
    }
}

static int rarest_first(const void *left, const void *right)
{
    const struct clue *a = left, *b = right;
    ORDER_BY(a->count, b->count);
    return compare_u64(a->offset, b->offset);
}

/* When a prefix is renamed all heads are new, so only those near the function's rarest lines are tried. */
static void try_new_declarations(struct search *search)
{
    const struct old_function *old = search->old;
    VECTOR_APPEND(&search->sorted_lines, old->lines);
    line_hashes_sort(&search->sorted_lines);
    struct clue declaration = clue_at(old, search->file, 0);
    follow_clue(search, &declaration);
    AUTO_VECTOR VECTOR(struct clue) clues = {0};
    for (size_t offset = 1; offset < old->lines->count; offset++)
        if (line_hash_is_telling(old->lines->items[offset]))
            VECTOR_PUSH(&clues, clue_at(old, search->file, offset));
    VECTOR_SORT(&clues, rarest_first);
    /* A place that is still untried lacks all the earlier clues. */
    for (size_t i = 0; i < clues.count && 2 * i <= clues.count + 1 && search->best_score <= score_without(search, i);
         i++)
        follow_clue(search, &clues.items[i]);
}

bool lines_align(const struct old_function *old, const struct file_hashes *file, size_t *places)
{
    size_t start = find_unchanged(old, file);
    for (size_t i = 0; i < old->lines->count; i++)
        places[i] = start == LINE_GONE ? LINE_GONE : start + i;
    if (start != LINE_GONE)
        return true;
    AUTO_FREE size_t *trial = memory_zeroed(old->lines->count, sizeof *trial);
    struct search search = {.old = old,
                            .file = file,
                            .cells_left = MOST_CELLS,
                            .copies_left = 2 * (size_t)MOST_COPIES + old->lines->count,
                            .best_score = INT32_MIN,
                            .best = places,
                            .trial = trial};
    try_same_declarations(&search);
    if (places[0] == LINE_GONE)
        try_new_declarations(&search);
    VECTOR_DEINIT(&search.sorted_lines);
    MAP_DEINIT(&search.tried);
    return places[0] != LINE_GONE;
}

bool lines_align_bodies(const line_hashes *old, const line_hashes *new, size_t *places)
{
    /* Each ends with the last line that has code in its build. */
    bool is_same = memcmp(old->items, new->items, MIN_OF(old->count, new->count) * sizeof *old->items) == 0;
    for (size_t i = 0; i < old->count; i++)
        places[i] = is_same ? i : LINE_GONE;
    if (is_same)
        return true;
    AUTO_FREE size_t *trial = memory_zeroed(old->count, sizeof *trial);
    struct search search = {.old = &(struct old_function){.lines = old},
                            .file = &(struct file_hashes){.lines = *new},
                            .cells_left = MOST_CELLS,
                            .best_score = INT32_MIN,
                            .best = places,
                            .trial = trial};
    try_place(&search, 0, new->count);
    return places[0] != LINE_GONE;
}

bool line_move_apply(const struct line_move *move, struct location *at)
{
    /* Code without a line stands on line 0, wherever the function is. */
    if (at->offset == (-move->old_line & OFFSET_MASK)) {
        at->offset = -move->new_line & OFFSET_MASK;
    } else if (at->offset < move->count) {
        size_t place = move->places[at->offset];
        at->offset = (uint32_t)(place - move->places[0]) & OFFSET_MASK;
        return place != LINE_GONE;
    }
    return true;
}
