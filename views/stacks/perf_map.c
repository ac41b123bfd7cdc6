#include "views/stacks/perf_map.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

/* A number, with or without 0x, and the blanks after it. */
static bool take_number(char **text, uint64_t *number)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    errno = 0;
    *number = strtoull(*text, text, 16);
    size_t blanks = strspn(*text, " \t");
    *text += blanks;
    return errno == 0 && blanks > 0;
}

static size_t count_below(const struct jit_place *places, size_t count, uint64_t address)
{
    return address && count ? sorted_count_up_to(&places->address, count, sizeof *places, address - 1) : 0;
}

struct error *perf_map_parse(struct input *input, struct jit_place *places, size_t count, struct interner *names,
                             uint64_t *bad_lines)
{
    for (;;) {
        char *line;
        size_t length;
        TRY(input_line(input, &line, &length));
        if (!line)
            return NULL;
        uint64_t start, size;
        if (!take_number(&line, &start) || !take_number(&line, &size) || !*line || size > UINT64_MAX - start) {
            *bad_lines += length > 0;
            continue;
        }
        const char *name = NULL;
        for (size_t i = count_below(places, count, start); i < count && places[i].address < start + size; i++)
            places[i].name = name = name ? name : interner_string(names, line);
    }
}

/* Anyone may put a file there, and a pipe would never end. */
static char *find_file(const char *root, uint64_t pid)
{
    char *path = string_format("%s/tmp/perf-%" PRIu64 ".map", root, pid);
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
        return path;
    free(path);
    return NULL;
}

static struct error *read_file(struct perf_maps *maps, const char *path, struct jit_place *places, size_t count)
{
    struct input *input;
    TRY(input_open(path, &input));
    uint64_t bad_lines = 0;
    struct error *error = perf_map_parse(input, places, count, &maps->names, &bad_lines);
    input_destroy(input);
    if (error || !bad_lines)
        return error;
    return error_detail(error_new("skipped %s bad line%s in %s", COUNTED(bad_lines), path),
                        "Each line must be START SIZE NAME, with both numbers in hex.");
}

void perf_maps_read(struct perf_maps *maps, const char *symfs, struct warnings *warnings)
{
    MAP_SORT(&maps->places);
    struct jit_place *places = maps->places.items;
    for (size_t first = 0, end; first < maps->places.count; first = end) {
        end = VECTOR_COUNT_UP_TO(&maps->places, places[first].pid);
        AUTO_FREE char *path = symfs ? find_file(symfs, places[first].pid) : NULL;
        if (!path)
            path = find_file("", places[first].pid);
        warnings_add(warnings, path ? read_file(maps, path, places + first, end - first) : NULL);
    }
}

void perf_maps_deinit(struct perf_maps *maps)
{
    MAP_DEINIT(&maps->places);
    interner_deinit(&maps->names);
}
