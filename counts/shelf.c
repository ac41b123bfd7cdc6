#include "counts/shelf.h"

#include "base/cursor.h"

/* In the order of a tally's shelves. Each row is two keys and then sums. */
#define MAPS_OF(tally) {&(tally)->ranges.untyped, &(tally)->branches.untyped, &(tally)->addresses.untyped}

enum {
    SHELF_OF_ADDRESSES = 2
};

static const size_t ROW_SIZES[TALLY_SHELVES] = {sizeof(struct range_count), sizeof(struct branch_count),
                                                sizeof(struct address_count)};

bool tally_is_shelved(const struct tally *tally)
{
    return tally->shelves[0].count || tally->shelves[1].count || tally->shelves[2].count;
}

size_t tally_open_places(const struct tally *tally)
{
    return tally->ranges.count + tally->branches.count + tally->addresses.count;
}

/* The second key is stored by the bits in which it differs from the first, unless it is 0. */
static void pack(const struct map *map, size_t row_size, struct buffer *shelf)
{
    size_t width = row_size / sizeof(uint64_t);
    uint64_t before = 0;
    for (size_t i = 0; i < map->count; i++) {
        const uint64_t *row = (const uint64_t *)map->items + i * width;
        buffer_uleb(shelf, row[0] - before);
        buffer_uleb(shelf, !row[1] ? 0 : row[1] == row[0] ? row[0] : row[1] ^ row[0]);
        for (size_t column = 2; column < width; column++)
            buffer_uleb(shelf, row[column]);
        before = row[0];
    }
    shelf->capacity = shelf->count;
    shelf->items = memory_resize(shelf->items, shelf->count, 1);
}

static void unpack(const struct buffer *shelf, size_t row_size, struct map *map)
{
    struct cursor cursor = cursor_over(shelf->items, shelf->count);
    for (uint64_t first = 0; cursor_left(&cursor);) {
        first += cursor_uleb(&cursor);
        uint64_t stored = cursor_uleb(&cursor);
        uint64_t *row = map_put(map, row_size, first, !stored || stored == first ? stored : stored ^ first);
        for (size_t column = 2; column < row_size / sizeof *row; column++)
            add_to_count(&row[column], cursor_uleb(&cursor));
    }
}

void tally_shelve(struct tally *tally)
{
    struct map *maps[TALLY_SHELVES] = MAPS_OF(tally);
    for (size_t i = 0; i < TALLY_SHELVES; i++) {
        if (!maps[i]->count)
            continue;
        unpack(&tally->shelves[i], ROW_SIZES[i], maps[i]);
        map_sort(maps[i], ROW_SIZES[i]);
        tally->shelves[i].count = 0;
        pack(maps[i], ROW_SIZES[i], &tally->shelves[i]);
        map_deinit(maps[i]);
    }
}

void tally_absorb_shelf(struct tally *tally, struct tally *other)
{
    if (!tally_is_shelved(tally) && !tally_is_shelved(other))
        return;
    struct map *maps[TALLY_SHELVES] = MAPS_OF(tally);
    for (size_t i = 0; i < TALLY_SHELVES; i++) {
        if (tally->shelves[i].count) {
            unpack(&other->shelves[i], ROW_SIZES[i], maps[i]);
            buffer_deinit(&other->shelves[i]);
        } else {
            tally->shelves[i] = other->shelves[i];
        }
        other->shelves[i] = (struct buffer){0};
    }
    tally_shelve(tally);
}

/* Whatever shelves a tally leaves no places beside the shelf when it is done. */
static const struct tally *open_from(const struct tally *tally, struct tally_view *view, size_t first_shelf)
{
    if (!tally_is_shelved(tally))
        return tally;
    view->tally = *tally;
    struct map *maps[TALLY_SHELVES] = MAPS_OF(&view->tally);
    for (size_t i = 0; i < TALLY_SHELVES; i++) {
        *maps[i] = (struct map){0};
        view->tally.shelves[i] = (struct buffer){0};
        if (i >= first_shelf)
            unpack(&tally->shelves[i], ROW_SIZES[i], maps[i]);
    }
    return &view->tally;
}

const struct tally *tally_open(const struct tally *tally, struct tally_view *view)
{
    return open_from(tally, view, 0);
}

const struct tally *tally_open_addresses(const struct tally *tally, struct tally_view *view)
{
    return open_from(tally, view, SHELF_OF_ADDRESSES);
}

void tally_view_deinit(struct tally_view *view)
{
    MAP_DEINIT(&view->tally.ranges);
    MAP_DEINIT(&view->tally.branches);
    MAP_DEINIT(&view->tally.addresses);
}
