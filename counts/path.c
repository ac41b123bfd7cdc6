/*
 * A packed path is the chain's length, its places, the number of branches, and then in turn how many branches were
 * foreseen and one that was not. Each place is stored as its distance from the one before.
 * Counts files hold these bytes, so a change here needs a new version of their format (docs/formats.md).
 */
#include "counts/path.h"

#include "base/cursor.h"

enum {
    FORECAST_BITS = 8,
    MOST_HELD_BYTES = 256 * 1024,
    BYTES_BESIDE_A_PATH = 56,
};

/* Loops repeat themselves: this expects the branch that came next the last time. */
struct forecast {
    struct path_branch next[1 << FORECAST_BITS];
};

static struct path_branch *forecast_after(struct forecast *forecast, struct path_branch branch)
{
    return &forecast->next[(branch.from * 0x9e3779b97f4a7c15 + branch.to * 0xbf58476d1ce4e5b9) >> (64 - FORECAST_BITS)];
}

/* The sign goes in the lowest bit, so that short distances in either direction take one byte. */
static void write_place(struct buffer *bytes, uint64_t place, uint64_t before)
{
    uint64_t distance = place - before;
    buffer_uleb(bytes, distance << 1 ^ (0 - (distance >> 63)));
}

static uint64_t read_place(struct cursor *cursor, uint64_t before)
{
    uint64_t stored = cursor_uleb(cursor);
    return before + (stored >> 1 ^ (0 - (stored & 1)));
}

static void pack(const struct path *path, struct buffer *bytes)
{
    buffer_uleb(bytes, path->chain.count);
    for (size_t i = 0; i < path->chain.count; i++)
        write_place(bytes, path->chain.items[i], i ? path->chain.items[i - 1] : 0);
    buffer_uleb(bytes, path->branches.count);
    struct forecast forecast = {0};
    struct path_branch last = {0};
    uint64_t foreseen = 0;
    VECTOR_EACH(branch, &path->branches) {
        struct path_branch *expected = forecast_after(&forecast, last), next = *branch;
        if (expected->from == next.from && expected->to == next.to) {
            foreseen++;
        } else {
            buffer_uleb(bytes, foreseen);
            write_place(bytes, next.to, last.from);
            write_place(bytes, next.from, next.to);
            *expected = next;
            foreseen = 0;
        }
        last = next;
    }
    buffer_uleb(bytes, foreseen);
}

bool path_is_well_packed(const void *bytes, size_t size)
{
    struct cursor cursor = cursor_over(bytes, size);
    for (uint64_t left = cursor_uleb(&cursor); left && !cursor.failed; left--)
        cursor_uleb(&cursor);
    uint64_t count = cursor_uleb(&cursor), seen = cursor_uleb(&cursor);
    while (seen < count && !cursor.failed) {
        cursor_uleb(&cursor);
        cursor_uleb(&cursor);
        seen = add_saturating(seen + 1, cursor_uleb(&cursor));
    }
    return !cursor.failed && !cursor_left(&cursor) && seen == count && count <= PATH_MOST_STORED_BRANCHES;
}

void path_set_add_packed(struct path_set *set, const void *bytes, size_t size, uint64_t count)
{
    size_t number = interner_add(&set->packed, bytes, size);
    if (number == set->counts.count) {
        VECTOR_PUSH(&set->counts, 0);
        set->bytes += size + BYTES_BESIDE_A_PATH;
    }
    set->counts.items[number] = add_saturating(set->counts.items[number], count);
}

void path_set_add(struct path_set *set, const struct path *path, uint64_t count)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    pack(path, &bytes);
    path_set_add_packed(set, bytes.items, bytes.count, count);
}

static void forget_held(struct path_set *set)
{
    interner_deinit(&set->packed);
    VECTOR_DEINIT(&set->counts);
    set->packed = (struct interner){0};
    set->bytes = 0;
}

void path_set_spill(struct path_set *set, struct spill *spill)
{
    if (set->bytes < MOST_HELD_BYTES || spill->has_failed)
        return;
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    for (size_t i = 0; i < set->counts.count; i++) {
        const struct interned *packed = &set->packed.entries.items[i];
        buffer_uleb(&bytes, set->counts.items[i]);
        buffer_uleb(&bytes, packed->size);
        buffer_append(&bytes, packed->bytes, packed->size);
    }
    struct spilled spilled;
    if (!spill_write(spill, &bytes, &spilled))
        return;
    VECTOR_PUSH(&set->spilled, spilled);
    forget_held(set);
}

void path_set_absorb(struct path_set *set, struct path_set *other)
{
    if (set->counts.count < other->counts.count) {
        struct path_set smaller = *set;
        *set = *other;
        *other = smaller;
    }
    for (size_t i = 0; i < other->counts.count; i++) {
        const struct interned *packed = &other->packed.entries.items[i];
        path_set_add_packed(set, packed->bytes, packed->size, other->counts.items[i]);
    }
    VECTOR_APPEND(&set->spilled, &other->spilled);
    path_set_deinit(other);
}

static void unpack(const void *bytes, size_t size, enum path_part part, struct path *path)
{
    struct cursor cursor = cursor_over(bytes, size);
    path->chain.count = path->branches.count = 0;
    uint64_t place = 0;
    for (uint64_t left = cursor_uleb(&cursor); left && !cursor.failed; left--) {
        place = read_place(&cursor, place);
        VECTOR_PUSH(&path->chain, place);
    }
    if (part == PATH_CHAIN_ONLY)
        return;
    uint64_t count = cursor_uleb(&cursor), foreseen = cursor_uleb(&cursor);
    struct forecast forecast = {0};
    struct path_branch last = {0};
    while (path->branches.count < count && !cursor.failed) {
        struct path_branch *expected = forecast_after(&forecast, last);
        if (foreseen) {
            foreseen--;
        } else {
            expected->to = read_place(&cursor, last.from);
            expected->from = read_place(&cursor, expected->to);
            foreseen = cursor_uleb(&cursor);
        }
        last = *expected;
        VECTOR_PUSH(&path->branches, last);
    }
}

void path_set_read(const struct path_set *set, size_t number, struct path *path)
{
    const struct interned *packed = &set->packed.entries.items[number];
    unpack(packed->bytes, packed->size, PATH_WHOLE, path);
}

struct error *path_set_visit(const struct path_set *set, enum path_part part, path_visitor *visit, void *context)
{
    CLEANUP(path_deinit) struct path path = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    VECTOR_EACH(spilled, &set->spilled) {
        TRY(spilled_read(spilled, &bytes));
        for (struct cursor cursor = cursor_over(bytes.items, bytes.count); cursor_left(&cursor);) {
            uint64_t count = cursor_uleb(&cursor), size = cursor_uleb(&cursor);
            const void *packed = cursor_take(&cursor, size);
            if (cursor.failed)
                return error_new("a temporary file in %s is damaged", spilled->spill->folder);
            unpack(packed, size, part, &path);
            visit(context, &path, count);
        }
    }
    for (size_t i = 0; i < set->counts.count; i++) {
        const struct interned *packed = &set->packed.entries.items[i];
        unpack(packed->bytes, packed->size, part, &path);
        visit(context, &path, set->counts.items[i]);
    }
    return NULL;
}

void path_set_deinit(struct path_set *set)
{
    forget_held(set);
    VECTOR_DEINIT(&set->spilled);
    *set = (struct path_set){0};
}

void path_deinit(struct path *path)
{
    VECTOR_DEINIT(&path->chain);
    VECTOR_DEINIT(&path->branches);
}
