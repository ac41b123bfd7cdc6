#include "binary/dwarf/source_map.h"

#include "base/parallel.h"
#include "base/text.h"
#include "binary/dwarf/die.h"
#include "binary/dwarf/source_unit.h"

struct function_range {
    uint64_t start, end;
    const struct source_function *function;
};

struct source_map_storage {
    struct debug_file file;
    bool wants_names;                      /* of all functions, in place of any description */
    const struct twin_search *twin_search; /* likewise */
    VECTOR(struct source_unit) units;
    VECTOR(struct arena) arenas;          /* one for each worker */
    VECTOR(struct function_range) ranges; /* sorted */
    address_ranges described;             /* the units that were not read, and the functions of the others; sorted */
};

/* Where units overlap, as when each has a copy of an inline function, the first takes the address, as in LLVM. */
static void claim_addresses(struct source_unit *unit, const address_ranges *ranges, const uint64_t *addresses,
                            size_t count, bool *claimed)
{
    VECTOR_EACH(range, ranges) {
        size_t i = sorted_count_up_to(addresses, count, sizeof *addresses, range->start - 1);
        for (; i < count && addresses[i] < range->end; i++) {
            if (!claimed[i])
                VECTOR_PUSH(&unit->addresses, addresses[i]);
            claimed[i] = true;
        }
    }
    u64_vector_sort_unique(&unit->addresses);
}

/* Reads each unit's first DIE only. .debug_aranges would be shorter, but clang writes none. */
static void choose_units(struct source_map_storage *storage, const uint64_t *addresses, size_t count)
{
    AUTO_FREE bool *claimed = memory_zeroed(count, sizeof *claimed);
    address_ranges ranges = {0};
    Dwarf *handle = storage->file.handles.items[0];
    Dwarf_Off offset = 0;
    Dwarf_Off next = 0;
    size_t header_size = 0;
    int status = 0;
    for (; (status = dwarf_nextcu(handle, offset, &next, &header_size, NULL, NULL, NULL)) == 0; offset = next) {
        struct source_unit unit = {.die_offset = offset + header_size,
                                   .wants_names = storage->wants_names,
                                   .twin_search = storage->twin_search};
        Dwarf_Die die;
        unit.damage = dwarf_offdie(handle, unit.die_offset, &die) ? die_ranges(&die, storage->file.binary, &ranges)
                                                                  : error_from_libdw("a unit");
        if (!unit.damage)
            claim_addresses(&unit, &ranges, addresses, count, claimed);
        if (unit.damage || unit.addresses.count || unit.twin_search || (unit.wants_names && ranges.count))
            VECTOR_PUSH(&storage->units, unit);
        if (!unit.damage && !unit.addresses.count)
            VECTOR_APPEND(&storage->described, &ranges);
        if (next <= offset)
            break;
    }
    if (status < 0)
        VECTOR_PUSH(&storage->units, (struct source_unit){.damage = error_from_libdw("the list of units")});
    VECTOR_DEINIT(&ranges);
}

static struct error *read_one_unit(void *context, size_t index, size_t worker)
{
    struct source_map_storage *storage = context;
    struct source_unit *unit = &storage->units.items[index];
    if (unit->damage)
        return NULL;
    return source_unit_read(unit, &storage->file, storage->file.handles.items[worker], &storage->arenas.items[worker]);
}

static struct error *read_units(struct source_map_storage *storage, size_t jobs)
{
    size_t workers = MIN_OF(parallel_workers(jobs), storage->units.count);
    if (workers == 0)
        return NULL;
    TRY(debug_file_reserve_handles(&storage->file, workers));
    while (storage->arenas.count < workers)
        VECTOR_PUSH(&storage->arenas, (struct arena){0});
    return parallel_for(storage->units.count, workers, read_one_unit, storage);
}

static void warn_of_damage(const struct source_map_storage *storage, struct warnings *warnings)
{
    const struct error *first = NULL;
    size_t count = 0;
    VECTOR_EACH(unit, &storage->units) {
        first = first ? first : unit->damage;
        count += unit->damage != NULL;
    }
    if (!first)
        return;
    struct error *warning = error_new("%s: skipped the debug info of %s compilation unit%s",
                                      binary_path(storage->file.binary), text_of_count(count).text, text_plural(count));
    error_detail(warning, "%s%s", count > 1 ? "the first: " : "", first->message);
    VECTOR_EACH(detail, &first->details)
        error_detail(warning, "%s", *detail);
    warnings_add(warnings, error_detail(warning, "That code gets no profile.%s",
                                        first->details.count ? "" : " Build the binary again and record anew."));
}

static void warn_of_missing_declarations(const struct source_map_storage *storage, struct warnings *warnings)
{
    size_t count = 0;
    VECTOR_EACH(unit, &storage->units)
        count += unit->lacks_declarations;
    if (count == 0)
        return;
    struct error *warning = error_new("%s: line tables alone describe %s sampled compilation unit%s",
                                      binary_path(storage->file.binary), text_of_count(count).text, text_plural(count));
    error_detail(warning,
                 "Without functions' names and first lines, that code gets no profile that a compiler can use.");
    warnings_add(warnings,
                 error_detail(warning, "Add -fdebug-info-for-profiling to -gline-tables-only, and record again."));
}

static void warn_of_damaged_names(const struct source_map_storage *storage, struct warnings *warnings)
{
    struct damaged_names sum = {0};
    VECTOR_EACH(unit, &storage->units) {
        sum.mended += unit->damaged_names.mended;
        sum.lost += unit->damaged_names.lost;
    }
    if (!sum.mended && !sum.lost)
        return;
    struct error *warning = error_new("%s: the debug info has %s damaged function name%s",
                                      binary_path(storage->file.binary), COUNTED(sum.mended + sum.lost));
    if (sum.mended)
        error_detail(warning, "taken from the symbol table: %s", text_of_count(sum.mended).text);
    if (sum.lost)
        error_detail(warning, "inlined or without a symbol, and so left out: %s", text_of_count(sum.lost).text);
    warnings_add(warnings, error_detail(warning, "Build the binary again and record anew."));
}

static int compare_functions(const void *first, const void *second)
{
    const struct source_function *a = *(const struct source_function *const *)first;
    const struct source_function *b = *(const struct source_function *const *)second;
    return a->entry != b->entry ? compare_u64(a->entry, b->entry) : strcmp(a->frame->name, b->frame->name);
}

static int compare_ranges(const void *first, const void *second)
{
    const struct function_range *a = first;
    const struct function_range *b = second;
    if (a->start != b->start)
        return compare_u64(a->start, b->start);
    return a->end != b->end ? compare_u64(a->end, b->end) : compare_functions(&a->function, &b->function);
}

static void index_functions(struct source_map *map)
{
    struct source_map_storage *storage = map->storage;
    VECTOR_EACH(unit, &storage->units) {
        VECTOR_APPEND(&storage->described, &unit->code);
        VECTOR_EACH(function, &unit->functions) {
            VECTOR_PUSH(&map->functions, *function);
            VECTOR_EACH(range, &(*function)->ranges)
                VECTOR_PUSH(&storage->ranges, (struct function_range){range->start, range->end, *function});
        }
    }
    address_ranges_normalize(&storage->described);
    VECTOR_SORT(&map->functions, compare_functions);
    VECTOR_SORT(&storage->ranges, compare_ranges);
}

static struct error *build(struct source_map *map, const struct binary *binary, const uint64_t *addresses, size_t count,
                           size_t jobs)
{
    TRY(debug_file_open(&map->storage->file, binary));
    choose_units(map->storage, addresses, count);
    TRY(read_units(map->storage, jobs));
    index_functions(map);
    return NULL;
}

struct error *source_map_build(struct source_map *map, const struct binary *binary, const uint64_t *addresses,
                               size_t count, size_t jobs, struct warnings *warnings)
{
    *map = (struct source_map){0};
    if (count == 0 || !binary_has_debug_info(binary))
        return NULL;
    map->storage = NEW(struct source_map_storage);
    struct error *error = build(map, binary, addresses, count, jobs);
    if (error) {
        source_map_deinit(map);
    } else {
        warn_of_damage(map->storage, warnings);
        warn_of_missing_declarations(map->storage, warnings);
        warn_of_damaged_names(map->storage, warnings);
    }
    return error_context(error, "%s", binary_path(binary));
}

struct error *source_map_list_names(struct source_map *map, const struct binary *binary, size_t jobs,
                                    struct warnings *warnings, string_list *names)
{
    *map = (struct source_map){.storage = NEW(struct source_map_storage)};
    map->storage->wants_names = true;
    TRY(error_context(build(map, binary, NULL, 0, jobs), "%s", binary_path(binary)));
    warn_of_damage(map->storage, warnings);
    VECTOR_EACH(unit, &map->storage->units)
        VECTOR_EACH(name, &unit->names)
            VECTOR_PUSH(names, *name);
    return NULL;
}

struct error *source_map_find_twins(struct source_map *map, const struct binary *binary,
                                    const struct twin_search *search, size_t jobs, twin_findings_list *list)
{
    *map = (struct source_map){.storage = NEW(struct source_map_storage)};
    map->storage->twin_search = search;
    TRY(error_context(build(map, binary, NULL, 0, jobs), "%s", binary_path(binary)));
    VECTOR_EACH(unit, &map->storage->units)
        VECTOR_PUSH(list, &unit->twins);
    return NULL;
}

bool source_map_may_describe(const struct source_map *map, uint64_t address)
{
    return map->storage && VECTOR_RANGE_AT(&map->storage->described, address);
}

const struct source_function *source_map_function_at(const struct source_map *map, uint64_t address)
{
    const struct function_range *range = map->storage ? VECTOR_RANGE_AT(&map->storage->ranges, address) : NULL;
    return range ? range->function : NULL;
}

void source_map_deinit(struct source_map *map)
{
    struct source_map_storage *storage = map->storage;
    if (storage) {
        VECTOR_EACH(unit, &storage->units)
            source_unit_deinit(unit);
        VECTOR_EACH(arena, &storage->arenas)
            arena_deinit(arena);
        VECTOR_DEINIT(&storage->units);
        VECTOR_DEINIT(&storage->arenas);
        VECTOR_DEINIT(&storage->ranges);
        VECTOR_DEINIT(&storage->described);
        debug_file_deinit(&storage->file);
        free(storage);
    }
    VECTOR_DEINIT(&map->functions);
    map->storage = NULL;
}
