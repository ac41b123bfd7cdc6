#include "profile/edits/line_hashes.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_HEAD_LINES = 40
};

/* FNV-1a */
static const uint32_t empty_hash = 2166136261;

static uint32_t hash_on(uint32_t hash, uint32_t value)
{
    return (uint32_t)((hash ^ value) * UINT64_C(16777619));
}

uint32_t line_hash(const char *line)
{
    uint32_t hash = empty_hash;
    for (; *line; line++)
        if ((unsigned char)*line > ' ')
            hash = hash_on(hash, (unsigned char)*line);
    return hash;
}

uint32_t word_hash(const char *word, size_t length)
{
    uint32_t hash = empty_hash;
    for (size_t i = 0; i < length; i++)
        hash = hash_on(hash, (unsigned char)word[i]);
    return hash;
}

bool line_hash_is_telling(uint32_t hash)
{
    return hash != empty_hash && hash != hash_on(empty_hash, '{') && hash != hash_on(empty_hash, '}');
}

void file_hashes_read_lines(struct file_hashes *hashes, const struct source_text *text)
{
    hashes->whole = empty_hash;
    VECTOR_EACH(line, &text->lines) {
        uint32_t hash = line_hash(*line);
        VECTOR_PUSH(&hashes->lines, hash);
        hashes->whole = hash_on(hashes->whole, hash);
    }
}

static uint32_t head_at(const struct file_hashes *hashes, const struct source_text *text, size_t index)
{
    if (!strchr(text->lines.items[index], '('))
        return 0;
    uint32_t hash = empty_hash;
    size_t depth = 0, end = MIN_OF(text->lines.count, index + MOST_HEAD_LINES);
    char last = 0;
    do {
        for (const char *at = text->lines.items[index]; *at; at++) {
            depth += *at == '(';
            depth -= depth && *at == ')';
            if ((unsigned char)*at > ' ' && last != '{')
                last = *at;
        }
        hash = hash_on(hash, hashes->lines.items[index]);
    } while (depth && ++index < end);
    return last == ';' ? 0 : hash;
}

void file_hashes_read_heads(struct file_hashes *hashes, const struct source_text *text)
{
    for (size_t i = 0; i < text->lines.count; i++) {
        uint32_t head = head_at(hashes, text, i);
        VECTOR_PUSH(&hashes->heads, head);
        if (head)
            VECTOR_PUSH(&hashes->sorted_heads, head);
    }
    line_hashes_sort(&hashes->sorted_heads);
}

static int compare_places(const void *left, const void *right)
{
    const struct line_place *a = left, *b = right;
    ORDER_BY(a->hash, b->hash);
    return compare_u64(a->index, b->index);
}

void file_hashes_read_places(struct file_hashes *hashes)
{
    for (size_t i = 0; i < hashes->lines.count; i++)
        VECTOR_PUSH(&hashes->places, (struct line_place){hashes->lines.items[i], i});
    VECTOR_SORT(&hashes->places, compare_places);
}

const struct line_place *file_hashes_find(const struct file_hashes *hashes, uint32_t hash, size_t *count)
{
    size_t first = hash ? VECTOR_COUNT_UP_TO(&hashes->places, hash - 1) : 0;
    *count = VECTOR_COUNT_UP_TO(&hashes->places, hash) - first;
    return *count ? &hashes->places.items[first] : NULL;
}

void file_hashes_deinit(struct file_hashes *hashes)
{
    VECTOR_DEINIT(&hashes->places);
    VECTOR_DEINIT(&hashes->lines);
    VECTOR_DEINIT(&hashes->heads);
    VECTOR_DEINIT(&hashes->sorted_heads);
    *hashes = (struct file_hashes){0};
}

static int compare_hashes(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *)a, second = *(const uint32_t *)b;
    return (first > second) - (first < second);
}

void line_hashes_sort(line_hashes *hashes)
{
    if (!hashes->count)
        return;
    qsort(hashes->items, hashes->count, sizeof *hashes->items, compare_hashes);
    size_t kept = 1;
    for (size_t i = 1; i < hashes->count; i++)
        if (hashes->items[i] != hashes->items[kept - 1])
            hashes->items[kept++] = hashes->items[i];
    hashes->count = kept;
}

bool line_hashes_have(const line_hashes *sorted, uint32_t hash)
{
    return sorted->count && bsearch(&hash, sorted->items, sorted->count, sizeof hash, compare_hashes);
}
