#include "convert/line_alignment.h"

#include "base/map.h"
#include "base/memory.h"

#include <ctype.h>
#include <string.h>

enum {
    /* An edited line is cheaper than one removed and one added. */
    SAME_SCORE = 4,
    EDITED_SCORE = -1,
    GAP_SCORE = -1,
    LEAST_MARGIN = 100, /* lines around the likeliest place that are searched too */
    MOST_CELLS = 1 << 28,
    MOST_REPEATS = 16, /* a line that is more common, such as a brace, says nothing about the place */
};

enum step {
    STEP_PAIR,
    STEP_REMOVED,
    STEP_ADDED,
};

uint32_t line_hash(const char *line)
{
    uint64_t hash = 0;
    for (; *line; line++)
        if (!isspace((unsigned char)*line))
            hash = hash_pair(hash, (unsigned char)*line);
    return (uint32_t)hash;
}

static size_t distance(size_t a, size_t b)
{
    return a > b ? a - b : b - a;
}

static size_t find_unchanged(const line_hashes *old, size_t old_index, const line_hashes *file)
{
    size_t found = LINE_GONE;
    for (size_t start = 0; start + old->count <= file->count; start++)
        if (file->items[start] == old->items[0] && distance(start, old_index) < distance(found, old_index) &&
            memcmp(file->items + start, old->items, old->count * sizeof *old->items) == 0)
            found = start;
    return found;
}

struct old_line {
    uint64_t hash, unused_key;
    size_t index, in_old, in_file;
};

struct vote {
    uint64_t start, unused_key;
    double weight;
};

/* Each rare line votes for the start that would put it where it is. */
static size_t find_likeliest(const line_hashes *old, size_t old_index, const line_hashes *file)
{
    MAP(struct old_line) lines = {0};
    MAP(struct vote) votes = {0};
    for (size_t i = 0; i < old->count; i++) {
        struct old_line *line = MAP_PUT(&lines, old->items[i], 0);
        line->index = i;
        line->in_old++;
    }
    VECTOR_EACH(hash, file) {
        struct old_line *line = MAP_FIND(&lines, *hash, 0);
        if (line)
            line->in_file++;
    }
    for (size_t i = 0; i < file->count; i++) {
        const struct old_line *line = MAP_FIND(&lines, file->items[i], 0);
        if (line && line->in_old == 1 && line->in_file <= MOST_REPEATS)
            MAP_PUT(&votes, i - MIN_OF(i, line->index), 0)->weight += 1 / (double)line->in_file;
    }
    struct vote best = {.start = LINE_GONE};
    VECTOR_EACH(vote, &votes)
        if (vote->weight > best.weight ||
            (vote->weight == best.weight && distance(vote->start, old_index) < distance(best.start, old_index)))
            best = *vote;
    MAP_DEINIT(&lines);
    MAP_DEINIT(&votes);
    return best.start;
}

/* Fills in the best step for each pair of lines, and returns where in the window the best alignment ends. */
static size_t score_alignments(const line_hashes *old, const uint32_t *window, size_t width, uint8_t *steps)
{
    AUTO_FREE int32_t *scores = memory_zeroed(width + 1, sizeof *scores);
    for (size_t row = 0; row < old->count; row++) {
        int32_t diagonal = scores[0];
        scores[0] += GAP_SCORE;
        for (size_t column = 0; column < width; column++) {
            int32_t paired = diagonal + (old->items[row] == window[column] ? SAME_SCORE : EDITED_SCORE);
            int32_t removed = scores[column + 1] + GAP_SCORE, added = scores[column] + GAP_SCORE;
            /* The first line is the declaration, from which all others are counted, so it is paired if it can be. */
            if (row == 0)
                removed = INT32_MIN;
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
    return end;
}

bool lines_align(const line_hashes *old, size_t old_index, const line_hashes *file, size_t *places)
{
    size_t start = find_unchanged(old, old_index, file);
    for (size_t i = 0; i < old->count; i++)
        places[i] = start == LINE_GONE ? LINE_GONE : start + i;
    if (start != LINE_GONE)
        return true;
    start = find_likeliest(old, old_index, file);
    if (start == LINE_GONE)
        return false;
    size_t margin = LEAST_MARGIN + old->count / 4, first = start - MIN_OF(start, margin);
    size_t width = MIN_OF(start + old->count + margin, file->count) - first, same = 0;
    if (old->count * width > MOST_CELLS)
        return false;
    AUTO_FREE uint8_t *steps = memory_zeroed(old->count, width);
    for (size_t row = old->count, column = score_alignments(old, file->items + first, width, steps); row && column;) {
        enum step step = steps[(row - 1) * width + column - 1];
        row -= step != STEP_ADDED;
        column -= step != STEP_REMOVED;
        if (step == STEP_PAIR) {
            places[row] = first + column;
            same += old->items[row] == file->items[first + column];
        }
    }
    return places[0] != LINE_GONE && 2 * same >= old->count;
}
