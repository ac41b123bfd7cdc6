#include "counts/shelf.h"

#include "base/cursor.h"

#include <sys/mman.h>
#include <unistd.h>

/* In the order of a tally's shelves. Each row is two keys and then sums. */
#define MAPS_OF(tally) {&(tally)->ranges.untyped, &(tally)->branches.untyped, &(tally)->addresses.untyped}

enum {
    SHELF_OF_ADDRESSES = 2
};

static const size_t ROW_SIZES[TALLY_SHELVES] = {sizeof(struct range_count), sizeof(struct branch_count),
                                                sizeof(struct address_count)};

static bool is_filled(const struct shelf *shelf)
{
    return shelf->bytes.count || shelf->spilled.size;
}

static void clear(struct shelf *shelf)
{
    buffer_deinit(&shelf->bytes);
    *shelf = (struct shelf){0};
}

bool tally_is_shelved(const struct tally *tally)
{
    return is_filled(&tally->shelves[0]) || is_filled(&tally->shelves[1]) || is_filled(&tally->shelves[2]);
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

static void unpack_rows(struct cursor cursor, size_t row_size, struct map *map)
{
    for (uint64_t first = 0; cursor_left(&cursor);) {
        first += cursor_uleb(&cursor);
        uint64_t stored = cursor_uleb(&cursor);
        uint64_t *row = map_put(map, row_size, first, !stored || stored == first ? stored : stored ^ first);
        for (size_t column = 2; column < row_size / sizeof *row; column++)
            add_to_count(&row[column], cursor_uleb(&cursor));
    }
}

static void unpack(const struct shelf *shelf, size_t row_size, struct map *map)
{
    const struct spilled *spilled = &shelf->spilled;
    if (!spilled->size) {
        unpack_rows(cursor_over(shelf->bytes.items, shelf->bytes.count), row_size, map);
        return;
    }
    size_t lead = spilled->offset % (size_t)sysconf(_SC_PAGESIZE), size = lead + spilled->size;
    uint8_t *pages =
        mmap(NULL, size, PROT_READ, MAP_SHARED, spilled->spill->descriptor, (off_t)(spilled->offset - lead));
    if (pages == MAP_FAILED)
        memory_exhausted();
    unpack_rows(cursor_over(pages + lead, spilled->size), row_size, map);
    munmap(pages, size);
}

void tally_shelve(struct tally *tally)
{
    struct map *maps[TALLY_SHELVES] = MAPS_OF(tally);
    for (size_t i = 0; i < TALLY_SHELVES; i++) {
        if (!maps[i]->count)
            continue;
        unpack(&tally->shelves[i], ROW_SIZES[i], maps[i]);
        map_sort(maps[i], ROW_SIZES[i]);
        clear(&tally->shelves[i]);
        pack(maps[i], ROW_SIZES[i], &tally->shelves[i].bytes);
        map_deinit(maps[i]);
    }
}

void tally_spill_shelves(struct tally *tally, struct spill *spill)
{
    for (struct shelf *shelf = tally->shelves; shelf < tally->shelves + TALLY_SHELVES; shelf++)
        if (shelf->bytes.count && spill_write(spill, &shelf->bytes, &shelf->spilled))
            buffer_deinit(&shelf->bytes);
}

void tally_absorb_shelf(struct tally *tally, struct tally *other)
{
    if (!tally_is_shelved(tally) && !tally_is_shelved(other))
        return;
    struct map *maps[TALLY_SHELVES] = MAPS_OF(tally);
    for (size_t i = 0; i < TALLY_SHELVES; i++) {
        if (is_filled(&tally->shelves[i])) {
            unpack(&other->shelves[i], ROW_SIZES[i], maps[i]);
            clear(&other->shelves[i]);
        } else {
            tally->shelves[i] = other->shelves[i];
        }
        other->shelves[i] = (struct shelf){0};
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
        view->tally.shelves[i] = (struct shelf){0};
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
