#include "profile/edits/marked_source.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

enum {
    KEPT_HEADS_DIVISOR = 3, /* a file with less than a third of the old heads is some other file */
    MOST_SOUGHT_NAMES = 32,
};

/* The root becomes the empty text. False if there is nothing above. */
static bool go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = 0;
    return slash != NULL;
}

void source_finder_init(struct source_finder *finder, const char *directory, const struct source_search *search)
{
    *finder = (struct source_finder){.nearby = {.stand_in = search->stand_in},
                                     .recorded = {.maps = search->maps, .stand_in = search->stand_in},
                                     .nearby_map = string_format("%s=.", directory)};
    VECTOR_APPEND(&finder->nearby.maps, &search->maps);
    if (*directory && !strchr(directory, '='))
        VECTOR_PUSH(&finder->nearby.maps, finder->nearby_map);
    if (search->stand_in)
        return;
    finder->current_folder = realpath(".", NULL);
    finder->profile_folder = search->profile_path ? realpath(search->profile_path, NULL) : NULL;
    if (finder->profile_folder)
        go_up(finder->profile_folder);
}

void source_finder_deinit(struct source_finder *finder)
{
    VECTOR_DEINIT(&finder->nearby.maps);
    source_texts_deinit(&finder->nearby);
    source_texts_deinit(&finder->recorded);
    free(finder->nearby_map);
    free(finder->current_folder);
    free(finder->profile_folder);
}

static size_t count_kept_heads(const struct marked_file *file, const struct file_hashes *hashes)
{
    size_t kept = 0;
    VECTOR_EACH(head, &file->heads)
        kept += line_hashes_have(&hashes->sorted_heads, *head);
    return kept;
}

bool marked_file_resembles(const struct marked_file *file, const struct file_hashes *hashes)
{
    return hashes->whole == file->whole || 2 * count_kept_heads(file, hashes) > file->heads.count;
}

struct kept_share {
    size_t kept, all;
};

/* Code marks have no heads, so a sample of their functions' names stands in. */
static struct kept_share share_kept(const struct marked_file *file, const struct source_text *text,
                                    const struct file_hashes *hashes)
{
    if (!marked_file_has_code(file))
        return hashes->whole == file->whole ? (struct kept_share){1, 1}
                                            : (struct kept_share){count_kept_heads(file, hashes), file->heads.count};
    struct kept_share share = {0};
    for (size_t i = 0; i < file->marks.count; i += file->marks.count / MOST_SOUGHT_NAMES + 1) {
        share.all++;
        share.kept += source_text_has(text, file->marks.items[i].identifier);
    }
    return share;
}

/* The file on disk. */
static const char *stored_path(const struct marked_file *file)
{
    return *file->container ? file->container : file->path;
}

static const struct source_text *load(struct source_texts *texts, const struct marked_file *file, const char *path,
                                      struct file_hashes *hashes)
{
    const struct source_text *text =
        *file->container ? source_texts_find_within(texts, path, file->path) : source_texts_find(texts, path);
    if (!text->is_found)
        return NULL;
    if (marked_file_has_code(file))
        return text;
    file_hashes_deinit(hashes);
    file_hashes_read_lines(hashes, text);
    if (hashes->whole != file->whole) {
        file_hashes_read_heads(hashes, text);
        file_hashes_read_places(hashes);
    }
    return text;
}

static bool is_below(const char *path, const char *folder)
{
    return text_starts_with(path, folder) && path[strlen(folder)] == '/';
}

/*
 * Nothing says where the top of either checkout is. So each end of the old path is tried, the longest first, in this
 * folder and then in those above it. Reaching a folder that holds the old file itself ends the search.
 */
static const struct source_text *guess(struct source_finder *finder, const struct marked_file *file, const char *from,
                                       struct file_hashes *hashes)
{
    if (!from)
        return NULL;
    const char *old = stored_path(file);
    AUTO_FREE char *folder = string_copy(from);
    AUTO_FREE char *rooted = string_format("%s%s", *old == '/' ? "" : "/", old);
    do {
        if (is_below(old, folder) && file_is_regular(old))
            return NULL;
        for (const char *end = rooted; end; end = strchr(end + 1, '/')) {
            AUTO_FREE char *path = string_format("%s%s", folder, end);
            const struct source_text *text = file_is_regular(path) ? load(&finder->recorded, file, path, hashes) : NULL;
            struct kept_share share = text ? share_kept(file, text, hashes) : (struct kept_share){0};
            if (2 * share.kept > share.all)
                return text;
        }
    } while (go_up(folder));
    return NULL;
}

const struct source_text *source_finder_find(struct source_finder *finder, const struct marked_file *file,
                                             struct file_hashes *hashes, bool *is_replaced)
{
    const char *path = stored_path(file);
    const struct source_text *text = load(&finder->nearby, file, path, hashes);
    *is_replaced = text != NULL;
    struct kept_share share = text ? share_kept(file, text, hashes) : (struct kept_share){0};
    if (text && source_maps_reach(finder->nearby.maps, path) && share.kept >= share.all / KEPT_HEADS_DIVISOR)
        return text;
    text = source_maps_reach(finder->recorded.maps, path) ? NULL : guess(finder, file, finder->current_folder, hashes);
    text = text ? text : load(&finder->recorded, file, path, hashes);
    return text ? text : guess(finder, file, finder->profile_folder, hashes);
}
