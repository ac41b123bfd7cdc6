#include "toolchain/check/check_source.h"

#include "base/text.h"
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
        for (size_t i = 0; i < file.marks.count && !marked_file_has_code(&file); i++) {
            VECTOR_EACH(name, &file.marks.items[i].names) {
                if (home_of(*name) || strstr(*name, ".lto_priv.")) {
                    MAP_PUT(&judge->shared_names, check_key_in_profile(*name), 0);
                    continue;
                }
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

static bool is_conditional(const char *line)
{
    line += strspn(line, " \t");
    const char *word = *line == '#' ? line + 1 + strspn(line + 1, " \t") : "";
    return text_starts_with(word, "if") || text_starts_with(word, "el") || text_starts_with(word, "[cfg");
}

static const struct judged_file *file_at(struct source_judge *judge, const char *path)
{
    size_t number = interner_add(&judge->paths, path, strlen(path));
    if (number == judge->judged.count) {
        CLEANUP(source_texts_deinit) struct source_texts texts = {0};
        const struct source_text *text = source_texts_find(&texts, path);
        struct judged_file file = {0};
        file_hashes_read_lines(&file.hashes, text);
        file_hashes_read_heads(&file.hashes, text);
        file_hashes_read_places(&file.hashes);
        for (size_t i = 0; i < text->lines.count; i++)
            if (is_conditional(text->lines.items[i]))
                VECTOR_PUSH(&file.conditionals, i + 1);
        VECTOR_PUSH(&judge->judged, file);
    }
    return &judge->judged.items[number];
}

static bool has_conditional(const struct judged_file *file, const struct source_mark *mark)
{
    return VECTOR_COUNT_UP_TO(&file->conditionals, mark->line + mark->lines.count - 1) >
           VECTOR_COUNT_UP_TO(&file->conditionals, mark->line);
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
    const struct source_mark *mark = &file->marks.items[marked->mark];
    const struct judged_file *today = file_at(judge, path);
    const struct file_hashes *hashes = &today->hashes;
    if (!hashes->lines.count || *file->container)
        return SOURCE_UNKNOWN;
    if (hashes->whole == file->whole && !has_conditional(today, mark))
        return SOURCE_SAME;
    if (has_most_lines(mark, hashes) || marked_file_resembles(file, hashes))
        return SOURCE_ALIKE;
    return MAP_FIND(&judge->shared_names, function, 0) ? SOURCE_UNKNOWN : SOURCE_UNRELATED;
}

void source_judge_deinit(struct source_judge *judge)
{
    VECTOR_EACH(file, &judge->files)
        marked_file_deinit(file);
    VECTOR_EACH(file, &judge->judged) {
        file_hashes_deinit(&file->hashes);
        VECTOR_DEINIT(&file->conditionals);
    }
    VECTOR_DEINIT(&judge->files);
    VECTOR_DEINIT(&judge->judged);
    MAP_DEINIT(&judge->functions);
    MAP_DEINIT(&judge->shared_names);
    interner_deinit(&judge->paths);
}
