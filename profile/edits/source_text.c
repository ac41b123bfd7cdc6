#include "profile/edits/source_text.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>
#include <sys/stat.h>

enum {
    MOST_SOURCE_BYTES = 256 << 20,
    MOST_DIRECTED_LINE = 1 << 22,
};

/* Debug info can name anything, such as a pipe that would never end. */
static bool read_file(struct source_text *text, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || !status.st_size || status.st_size > MOST_SOURCE_BYTES)
        return false;
    text->content.count = 0;
    text->modified = file_modified_ns(&status);
    if (!file_try_read(path, &text->content))
        return false;
    text->found_at = string_copy(path);
    return true;
}

/* To be freed; NULL if the map is about another folder. */
static char *moved_path(const char *path, const char *map)
{
    size_t length = strcspn(map, "=");
    const char *folder = map + length + 1;
    while (length && map[length - 1] == '/')
        length--;
    if (strncmp(path, map, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return string_format("%s%s", *folder ? folder : ".", path + length);
}

static bool read_moved_file(struct source_text *text, const char *map)
{
    AUTO_FREE char *path = moved_path(text->path, map);
    return path && read_file(text, path);
}

bool source_maps_reach(string_list maps, const char *path)
{
    VECTOR_EACH(map, &maps) {
        AUTO_FREE char *moved = moved_path(path, *map);
        if (moved && file_is_regular(moved))
            return true;
    }
    return false;
}

static void split_lines(struct source_text *text)
{
    buffer_u8(&text->content, '\n');
    char *line = (char *)text->content.items, *last = line + text->content.count - 1;
    for (char *end; line < last && (end = memchr(line, '\n', (size_t)(last - line) + 1)); line = end + 1) {
        end[end > line && end[-1] == '\r' ? -1 : 0] = 0;
        VECTOR_PUSH(&text->lines, line);
    }
}

const struct source_text *source_texts_find(struct source_texts *texts, const char *path)
{
    size_t number = interner_add(&texts->paths, path, strlen(path));
    if (number == texts->files.count) {
        struct source_text text = {.path = interner_string(&texts->paths, path)};
        text.is_found = texts->stand_in != NULL;
        if (texts->stand_in)
            buffer_text(&text.content, texts->stand_in);
        VECTOR_EACH(map, &texts->maps)
            text.is_found = text.is_found || read_moved_file(&text, *map);
        text.is_found = text.is_found || read_file(&text, path);
        if (text.is_found)
            split_lines(&text);
        VECTOR_PUSH(&texts->files, text);
    }
    return &texts->files.items[number];
}

static bool ends_in_name(const char *path, const char *name, size_t length)
{
    size_t size = strlen(path);
    return size >= length && memcmp(path + size - length, name, length) == 0 &&
           (size == length || path[size - length - 1] == '/');
}

static void collect_directed_lines(struct source_text *text, const string_list *lines, const char *path)
{
    bool is_inside = false;
    size_t number = 0;
    VECTOR_EACH(line, lines) {
        if (text_starts_with(*line, "#line ")) {
            char *rest;
            number = strtoull(*line + strlen("#line "), &rest, 10);
            const char *name = strchr(rest, '"');
            is_inside = name ? ends_in_name(path, name + 1, strcspn(name + 1, "\"")) : is_inside;
        } else if (is_inside && number && number < MOST_DIRECTED_LINE) {
            while (text->lines.count < number)
                VECTOR_PUSH(&text->lines, "");
            text->lines.items[number++ - 1] = *line;
        }
    }
}

const struct source_text *source_texts_find_within(struct source_texts *texts, const char *container, const char *path)
{
    struct source_text whole = *source_texts_find(texts, container);
    AUTO_FREE char *key = string_format("%s\n%s", container, path);
    size_t number = interner_add(&texts->paths, key, strlen(key));
    if (number == texts->files.count) {
        struct source_text text = {.path = interner_string(&texts->paths, key), .modified = whole.modified};
        collect_directed_lines(&text, &whole.lines, path);
        text.is_found = text.lines.count > 0;
        VECTOR_PUSH(&texts->files, text);
    }
    return &texts->files.items[number];
}

bool source_text_has(const struct source_text *text, const char *part)
{
    return text->content.count && memmem(text->content.items, text->content.count, part, strlen(part));
}

void source_texts_deinit(struct source_texts *texts)
{
    VECTOR_EACH(text, &texts->files) {
        free(text->found_at);
        buffer_deinit(&text->content);
        VECTOR_DEINIT(&text->lines);
    }
    VECTOR_DEINIT(&texts->files);
    interner_deinit(&texts->paths);
}
