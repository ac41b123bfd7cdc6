#include "fleet/agent/labels.h"

#include "base/text.h"
#include "fleet/store/keys.h"

#include <string.h>

enum {
    MOST_NAME_BYTES = 128,
    MOST_VALUE_BYTES = 1024,
    CONTAINER_ID_DIGITS = 64,
    LEAST_POD_ID_BYTES = 32,
};

#define HEX_DIGITS "0123456789abcdef"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"

void labels_set(label_list *labels, const char *name, const char *value)
{
    size_t at = 0;
    while (at < labels->count && strcmp(labels->items[at].name, name) < 0)
        at++;
    if (at == labels->count || strcmp(labels->items[at].name, name) != 0) {
        VECTOR_RESERVE(labels, 1);
        memmove(labels->items + at + 1, labels->items + at, (labels->count++ - at) * sizeof *labels->items);
    }
    labels->items[at] = (struct label){name, value};
}

void labels_set_all(label_list *labels, const label_list *others)
{
    VECTOR_EACH(label, others)
        labels_set(labels, label->name, label->value);
}

struct error *label_check_value(const char *name, const char *value)
{
    if (strcmp(name, "service") == 0)
        return service_check_name(value);
    if (!*value || strlen(value) > MOST_VALUE_BYTES)
        return error_new("the label %s needs a value of 1 to %d bytes", name, MOST_VALUE_BYTES);
    return label_is_plain(value) ? NULL : error_new("the label %s must be UTF-8 without control characters", name);
}

static struct error *check_name(const char *name)
{
    static const char *const own[] = {"build_id", "container", "host", "period", "pod", "source", "unit"};
    if (!strspn(name, NAME_LETTERS) || name[strspn(name, NAME_LETTERS "0123456789")] || text_starts_with(name, "__") ||
        strlen(name) > MOST_NAME_BYTES)
        return error_detail(error_new("'%s' cannot be the name of a label", name),
                            "Use up to %d letters, digits and underscores, with no digit or __ at the start.",
                            MOST_NAME_BYTES);
    for (size_t i = 0; i < COUNT_OF(own); i++)
        if (strcmp(name, own[i]) == 0)
            return error_detail(error_new("the agent sets the label %s itself", name), "%s",
                                strcmp(name, "host") == 0 ? "Give --host." : "Choose another name.");
    return NULL;
}

struct error *labels_parse(label_list *labels, const char *text, struct interner *strings)
{
    const char *equals = strchr(text, '=');
    if (!equals)
        return error_new("a label has the form NAME=VALUE, unlike '%s'", text);
    AUTO_FREE char *name = string_copy_length(text, (size_t)(equals - text));
    TRY(check_name(name));
    TRY(label_check_value(name, equals + 1));
    if (*key_label(labels, name))
        return error_new("the label %s is given twice", name);
    labels_set(labels, interner_string(strings, name), interner_string(strings, equals + 1));
    return NULL;
}

/* Lines are NUMBER:CONTROLLERS:PATH. perf events follow version 1's hierarchy if there is one. */
static char *path_in_listing(const char *listing)
{
    AUTO_FREE char *lines = string_copy(listing);
    const char *found = "";
    for (char *rest = lines, *line; (line = strsep(&rest, "\n"));) {
        strsep(&line, ":");
        const char *controllers = strsep(&line, ":");
        if (line && (strstr(controllers, "perf_event") || (!*controllers && !*found)))
            found = line;
    }
    return string_copy(found);
}

/* "podUID", or with systemd "kubepods-burstable-podUID.slice", where the UID has underscores for its dashes. */
static char *pod_of(const char *folder)
{
    const char *mark = text_starts_with(folder, "pod") ? folder : strstr(folder, "-pod");
    if (!mark)
        return NULL;
    const char *id = strchr(mark, 'd') + 1;
    size_t length = strspn(id, HEX_DIGITS "-_");
    if (length < LEAST_POD_ID_BYTES || (id[length] && !text_starts_with(id + length, ".slice")))
        return NULL;
    char *pod = string_copy_length(id, length);
    for (char *underscore; (underscore = strchr(pod, '_'));)
        *underscore = '-';
    return pod;
}

/* The ID alone, or after the runtime's name, as in "cri-containerd-ID.scope". */
static char *container_of(const char *folder)
{
    size_t end = strlen(folder) - (text_ends_with(folder, ".scope") ? strlen(".scope") : 0);
    if (end < CONTAINER_ID_DIGITS)
        return NULL;
    const char *id = folder + end - CONTAINER_ID_DIGITS;
    bool is_id = strspn(id, HEX_DIGITS) == CONTAINER_ID_DIGITS && (id == folder || id[-1] == '-' || id[-1] == ':');
    return is_id ? string_copy_length(id, CONTAINER_ID_DIGITS) : NULL;
}

void labels_add_cgroup(label_list *labels, const char *listing, struct interner *strings)
{
    AUTO_FREE char *path = path_in_listing(listing);
    for (char *rest = path, *folder; (folder = strsep(&rest, "/"));) {
        AUTO_FREE char *pod = pod_of(folder);
        AUTO_FREE char *container = container_of(folder);
        /* A container can name the cgroups below its own, and must not pass for another. */
        bool is_outside = !*key_label(labels, "container");
        if (pod && is_outside && !*key_label(labels, "pod"))
            labels_set(labels, "pod", interner_string(strings, pod));
        if (container && is_outside)
            labels_set(labels, "container", interner_string(strings, container));
        bool is_unit = text_ends_with(folder, ".service") || text_ends_with(folder, ".scope");
        if (is_unit && !container && label_is_plain(folder))
            labels_set(labels, "unit", interner_string(strings, folder));
    }
}
