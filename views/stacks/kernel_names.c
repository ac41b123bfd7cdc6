#include "views/stacks/kernel_names.h"

#include "base/buffer.h"
#include "collect/live/kernel_maps.h"

#include <stdio.h>
#include <string.h>

/* A place at its address of today, which differs from boot to boot. */
struct wanted_name {
    uint64_t address, map_start;
    struct kernel_place *place;
    uint64_t symbol_start; /* of the last symbol between the wanted address before and this one */
    struct buffer symbol;
};

typedef VECTOR(struct wanted_name) wanted_names;

/* The kernel's own map is the one with an offset. Its path tells which symbol the places count from. */
static const struct kernel_map *map_of(const kernel_maps *maps, const struct module *module)
{
    VECTOR_EACH(map, maps)
        if (module->build_id.size && map->build_id.size && build_id_matches(&module->build_id, &map->build_id) &&
            (!map->offset || strcmp(map->path, module->path) == 0))
            return map;
    return NULL;
}

/* Lines are "address type name", and then a module's name. Only the kernel's own are in order. */
static void read_symbols(const char *root, wanted_names *wanted, bool wants_modules)
{
    AUTO_FREE char *path = string_format("%s/proc/kallsyms", root);
    FILE *symbols = fopen(path, "re");
    char *line = NULL;
    for (size_t capacity = 0; symbols && getline(&line, &capacity, symbols) > 0;) {
        char *rest;
        uint64_t start = strtoull(line, &rest, 16);
        if (!start || strlen(rest) < sizeof " T x" || !strchr("tTwW", rest[1]))
            continue;
        size_t next = VECTOR_COUNT_UP_TO(wanted, start - 1);
        if (next == wanted->count && !wants_modules)
            break; /* the kernel makes the lines slowly */
        if (next == wanted->count || start < wanted->items[next].symbol_start)
            continue;
        const char *name = rest + strlen(" T ");
        wanted->items[next].symbol_start = start;
        wanted->items[next].symbol.count = 0;
        buffer_append(&wanted->items[next].symbol, name, strcspn(name, " \t\n"));
    }
    free(line);
    if (symbols)
        (void)fclose(symbols);
}

void kernel_names_read(struct kernel_names *names, const char *root)
{
    CLEANUP(kernel_maps_deinit) kernel_maps maps = {0};
    if (names->places.count)
        error_destroy(kernel_maps_read(&maps, root, false));
    AUTO_VECTOR wanted_names wanted = {0};
    bool wants_modules = false;
    VECTOR_EACH(place, &names->places) {
        const struct kernel_map *map = place->name ? NULL : map_of(&maps, (const struct module *)place->module);
        if (!map || place->place >= map->length)
            continue;
        VECTOR_PUSH(&wanted, (struct wanted_name){
                                 .address = map->start + place->place, .map_start = map->start, .place = place});
        wants_modules |= !map->offset;
    }
    VECTOR_SORT_BY_KEY(&wanted);
    if (wanted.count)
        read_symbols(root, &wanted, wants_modules);
    struct wanted_name *last = NULL;
    VECTOR_EACH(each, &wanted) {
        last = each->symbol.count ? each : last;
        if (last && last->symbol_start >= each->map_start)
            each->place->name = interner_string(&names->names, buffer_as_string(&last->symbol));
    }
    VECTOR_EACH(each, &wanted)
        buffer_deinit(&each->symbol);
}

void kernel_names_deinit(struct kernel_names *names)
{
    MAP_DEINIT(&names->places);
    interner_deinit(&names->names);
}
