#include "profile/edits/line_alignment.h"

#include "base/memory.h"

#include <string.h>

enum {
    /* An edited line is cheaper than one removed and one added. */
    SAME_SCORE = 4,
    EDITED_SCORE = -1,
    GAP_SCORE = -1,
    LEAST_GROWTH = 100,   /* a function may have doubled, and gained so many lines more */
    MOST_CELLS = 1 << 28, /* for all the places that are tried for one function */
};

enum step {
    STEP_PAIR,
    STEP_REMOVED,
    STEP_ADDED,
};

struct search {
    const struct old_function *old;
    const struct file_hashes *file;
    line_hashes sorted_lines;
    size_t cells_left;
    int32_t best_score;
    size_t *best, *trial; /* places */
};

static bool is_nearer(const struct old_function *old, size_t start, size_t rival)
{
    size_t at = old->index;
    return MAX_OF(start, at) - MIN_OF(start, at) < MAX_OF(rival, at) - MIN_OF(rival, at);
}

static size_t find_unchanged(const struct old_function *old, const struct file_hashes *file)
{
    const line_hashes *lines = old->lines;
    size_t found = LINE_GONE;
    for (size_t start = 0; start + lines->count <= file->lines.count; start++)
        if (file->lines.items[start] == lines->items[0] && file->heads.items[start] == old->head &&
            is_nearer(old, start, found) &&
            memcmp(file->lines.items + start, lines->items, lines->count * sizeof *lines->items) == 0)
            found = start;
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
    const uint32_t blank = line_hash(""), open = line_hash("{"), close = line_hash("}");
    size_t telling = 0, same = 0;
    for (size_t i = 0; i < old->count; i++) {
        uint32_t hash = old->items[i];
        bool is_same = search->trial[i] != LINE_GONE && search->file->lines.items[search->trial[i]] == hash;
        if (hash == blank || hash == open || hash == close || (i == 0 && !is_same))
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
    const struct file_hashes *file = search->file;
    for (size_t start = 0; start < file->lines.count; start++)
        if (file->lines.items[start] == search->old->lines->items[0] && file->heads.items[start] == search->old->head)
            try_place(search, start, farthest_end(search, start));
}

/* A head that the file had before is another function's, however alike the two are. So is the code below it. */
static void try_new_declarations(struct search *search)
{
    const struct file_hashes *file = search->file;
    VECTOR_APPEND(&search->sorted_lines, search->old->lines);
    line_hashes_sort(&search->sorted_lines);
    for (size_t start = 0; start < file->lines.count; start++) {
        if (!file->heads.items[start] || has_old_head(search, start))
            continue;
        size_t end = start + 1, farthest = farthest_end(search, start), known = 0;
        for (; end < farthest; end++) {
            bool is_known = line_hashes_have(&search->sorted_lines, file->lines.items[end]);
            if (!is_known && has_old_head(search, end))
                break;
            known += is_known;
        }
        if (known)
            try_place(search, start, end);
    }
}

bool lines_align(const struct old_function *old, const struct file_hashes *file, size_t *places)
{
    size_t start = find_unchanged(old, file);
    for (size_t i = 0; i < old->lines->count; i++)
        places[i] = start == LINE_GONE ? LINE_GONE : start + i;
    if (start != LINE_GONE)
        return true;
    AUTO_FREE size_t *trial = memory_zeroed(old->lines->count, sizeof *trial);
    struct search search = {
        .old = old, .file = file, .cells_left = MOST_CELLS, .best_score = INT32_MIN, .best = places, .trial = trial};
    try_same_declarations(&search);
    if (places[0] == LINE_GONE)
        try_new_declarations(&search);
    VECTOR_DEINIT(&search.sorted_lines);
    return places[0] != LINE_GONE;
}
