#include "toolchain/check/check_source.h"

#include "profile/edits/marked_source.h"
#include "profile/homes.h"
#include "toolchain/check/check_facts.h"

#include <string.h>

void source_judge_init(struct source_judge *judge, const struct profile *profile)
{
    *judge = (struct source_judge){0};
    struct cursor cursor;
    const char *directory;
    /* Following the edits has warned of marks that cannot be read. */
    struct error *error = source_marks_open(profile, &cursor, &directory);
    CLEANUP(marked_file_deinit) struct marked_file file = {0};
    while (!error && marked_file_read(&file, &cursor)) {
        for (size_t i = 0; i < file.marks.count; i++) {
            VECTOR_EACH(name, &file.marks.items[i].names) {
                if (home_of(*name))
                    continue;
                struct marked_function *function = MAP_PUT(&judge->functions, check_key_in_profile(*name), 0);
                function->file = judge->files.count;
                function->mark = i;
            }
        }
        VECTOR_PUSH(&judge->files, file);
        file = (struct marked_file){0};
    }
    error_destroy(error);
}

static const struct file_hashes *hashes_of(struct source_judge *judge, const char *path)
{
    size_t number = interner_add(&judge->paths, path, strlen(path));
    if (number == judge->hashes.count) {
        CLEANUP(source_texts_deinit) struct source_texts texts = {0};
        const struct source_text *text = source_texts_find(&texts, path);
        struct file_hashes hashes = {0};
        file_hashes_read_lines(&hashes, text);
        file_hashes_read_heads(&hashes, text);
        file_hashes_read_places(&hashes);
        VECTOR_PUSH(&judge->hashes, hashes);
    }
    return &judge->hashes.items[number];
}

/* The declaration proves nothing, since the names are equal. */
static bool has_most_lines(const struct source_mark *mark, const struct file_hashes *hashes)
{
    size_t telling = 0, kept = 0;
    for (size_t i = mark->lines.count > 1; i < mark->lines.count; i++) {
        if (!line_hash_is_telling(mark->lines.items[i]))
            continue;
        size_t copies;
        telling++;
        kept += file_hashes_find(hashes, mark->lines.items[i], &copies) != NULL;
    }
    return 2 * kept >= telling;
}

enum source_likeness source_judge_compare(struct source_judge *judge, uint64_t function, const char *path)
{
    const struct marked_function *marked = MAP_FIND(&judge->functions, function, 0);
    /* A relative path may lead to some other project's file. */
    if (!marked || !path || *path != '/')
        return SOURCE_UNKNOWN;
    const struct marked_file *file = &judge->files.items[marked->file];
    const struct file_hashes *hashes = hashes_of(judge, path);
    if (!hashes->lines.count || *file->container)
        return SOURCE_UNKNOWN;
    return has_most_lines(&file->marks.items[marked->mark], hashes) || marked_file_resembles(file, hashes)
               ? SOURCE_ALIKE
               : SOURCE_UNRELATED;
}

void source_judge_deinit(struct source_judge *judge)
{
    VECTOR_EACH(file, &judge->files)
        marked_file_deinit(file);
    VECTOR_EACH(hashes, &judge->hashes)
        file_hashes_deinit(hashes);
    VECTOR_DEINIT(&judge->files);
    VECTOR_DEINIT(&judge->hashes);
    MAP_DEINIT(&judge->functions);
    interner_deinit(&judge->paths);
}
