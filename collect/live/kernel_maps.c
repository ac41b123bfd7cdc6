#include "collect/live/kernel_maps.h"

#include "base/cursor.h"
#include "base/file.h"

#include <elf.h>
#include <stdio.h>
#include <string.h>

static struct build_id read_build_id_note(const char *path)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    file_try_read(path, &content);
    struct cursor notes = cursor_over(content.items, content.count);
    while (!notes.failed && cursor_left(&notes)) {
        uint64_t name_size = cursor_u32(&notes), size = cursor_u32(&notes), type = cursor_u32(&notes);
        const void *name = cursor_take(&notes, name_size + -name_size % 4);
        const void *bytes = cursor_take(&notes, size + -size % 4);
        if (!notes.failed && type == NT_GNU_BUILD_ID && name_size == sizeof "GNU" && !memcmp(name, "GNU", name_size))
            return build_id_from(bytes, size);
    }
    return (struct build_id){0};
}

/* Lines are "address type name", by address. The kernel makes them slowly, so reading stops at the end of the code. */
static struct kernel_map find_kernel_code(const char *root, bool finds_end)
{
    AUTO_FREE char *path = string_format("%s/proc/kallsyms", root);
    char *line = NULL;
    FILE *symbols = fopen(path, "re");
    uint64_t start = 0, end = 0;
    const char *start_name = "";
    for (size_t capacity = 0; symbols && !end && getline(&line, &capacity, symbols) > 0;) {
        const char *name = strrchr(line, ' ');
        if (!name)
            continue;
        bool is_text = strcmp(name, " _text\n") == 0;
        if (is_text || (!start && strcmp(name, " _stext\n") == 0)) {
            start_name = is_text ? "_text" : "_stext";
            if (!(start = strtoull(line, NULL, 16)))
                break;
            end = is_text && !finds_end ? UINT64_MAX : 0;
        } else if (strcmp(name, " _etext\n") == 0) {
            end = strtoull(line, NULL, 16);
        }
    }
    free(line);
    if (symbols)
        (void)fclose(symbols);
    if (!start || end <= start)
        return (struct kernel_map){0};
    return (struct kernel_map){start, end - start, start, string_format("[kernel.kallsyms]%s", start_name), {0}};
}

/* A line is "name size users dependents state 0xaddress". */
static void add_module(kernel_maps *maps, const char *root, char *line)
{
    const char *name = strsep(&line, " "), *address = line ? strstr(line, " 0x") : NULL;
    uint64_t start = address ? strtoull(address, NULL, 16) : 0;
    if (!start)
        return;
    AUTO_FREE char *note = string_format("%s/sys/module/%s/notes/.note.gnu.build-id", root, name);
    VECTOR_PUSH(maps, (struct kernel_map){start, strtoull(line, NULL, 10), 0, string_format("[%s]", name),
                                          read_build_id_note(note)});
}

struct error *kernel_maps_read(kernel_maps *maps, const char *root, bool finds_end)
{
    struct kernel_map kernel = find_kernel_code(root, finds_end);
    if (!kernel.path)
        return error_detail(error_new("kernel samples cannot be converted: /proc/kallsyms gives no addresses"),
                            "Record as root, with the sysctl kernel.kptr_restrict at 0 or 1.");
    AUTO_FREE char *notes = string_format("%s/sys/kernel/notes", root), *list = string_format("%s/proc/modules", root);
    kernel.build_id = read_build_id_note(notes);
    VECTOR_PUSH(maps, kernel);

    CLEANUP(buffer_deinit) struct buffer modules = {0};
    file_try_read(list, &modules);
    buffer_u8(&modules, 0);
    for (char *rest = (char *)modules.items, *line; (line = strsep(&rest, "\n"));)
        add_module(maps, root, line);
    /* A module's size takes in its data, which since Linux 6.4 lies elsewhere. */
    VECTOR_SORT_BY_KEY(maps);
    for (size_t i = 0; i + 1 < maps->count; i++)
        maps->items[i].length = MIN_OF(maps->items[i].length, maps->items[i + 1].start - maps->items[i].start);
    return NULL;
}

void kernel_maps_deinit(kernel_maps *maps)
{
    VECTOR_EACH(map, maps)
        free(map->path);
    VECTOR_DEINIT(maps);
}
