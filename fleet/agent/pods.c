#include "fleet/agent/pods.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

static struct error *add_line(struct pod_list *list, char *line)
{
    static const char spaces[] = " \t\r";
    char *rest;
    const char *id = strtok_r(line, spaces, &rest);
    if (!id || *id == '#')
        return NULL;
    if (id[strspn(id, "0123456789abcdef-")])
        return error_new("'%.80s' is not the UID of a pod", id);
    AUTO_VECTOR label_list labels = {0};
    for (const char *word; (word = strtok_r(NULL, spaces, &rest));)
        TRY(labels_parse(&labels, word, &list->strings));
    VECTOR_PUSH(&list->pods, (struct listed_pod){interner_string(&list->strings, id), labels});
    labels = (label_list){0};
    return NULL;
}

struct error *pod_list_read(struct pod_list *list, const char *path, bool *has_changed, struct warnings *warnings)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    *has_changed = false;
    TRY(file_read(path, &text));
    if (text.count == list->text.count && (!text.count || memcmp(text.items, list->text.items, text.count) == 0))
        return NULL;
    *has_changed = true;
    pod_list_deinit(list);
    buffer_append(&list->text, text.items, text.count);
    AUTO_FREE char *lines = string_copy(buffer_as_string(&text));
    char *rest = lines + (text_starts_with(lines, "\xef\xbb\xbf") ? 3 : 0), *line;
    for (size_t number = 1; (line = strsep(&rest, "\n")); number++) {
        struct error *error = add_line(list, line);
        warnings_add(warnings,
                     error_detail(error_context(error, "%s, line %zu", path, number), "That pod is not recorded."));
    }
    return NULL;
}

const struct listed_pod *pod_list_find(const struct pod_list *list, const char *id)
{
    VECTOR_EACH(pod, &list->pods)
        if (strcmp(pod->id, id) == 0)
            return pod;
    return NULL;
}

void pod_list_deinit(struct pod_list *list)
{
    VECTOR_EACH(pod, &list->pods)
        VECTOR_DEINIT(&pod->labels);
    VECTOR_DEINIT(&list->pods);
    buffer_deinit(&list->text);
    interner_deinit(&list->strings);
    *list = (struct pod_list){0};
}
