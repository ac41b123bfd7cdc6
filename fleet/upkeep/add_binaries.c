#include "fleet/upkeep/add_binaries.h"

#include "base/text.h"
#include "binary/identity.h"
#include "emit/text/json.h"
#include "fleet/upkeep/store_overview.h"

#include <errno.h>
#include <fcntl.h>

/* Without a store it only checks the file. `key` is that of the file before, to which bare debug info belongs. */
static struct error *add_file(struct store *store, const char *path, struct binary_key *key, bool *was_there)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return error_from_errno(errno, "cannot open %s", path);
    if (!store)
        return binary_identify(descriptor, path, &(struct binary_identity){0});
    return binaries_put_as(store, descriptor, path, key, was_there);
}

struct error *add_binaries_check(string_list files)
{
    VECTOR_EACH(path, &files)
        TRY(add_file(NULL, *path, NULL, NULL));
    return NULL;
}

struct error *add_binaries(struct store *store, string_list files, bool as_json, struct buffer *text,
                           struct warnings *warnings)
{
    AUTO_FREE struct binary_key *keys = memory_zeroed(files.count, sizeof *keys);
    AUTO_FREE bool *was_there = memory_zeroed(files.count, sizeof *was_there);
    for (size_t i = 0; i < files.count; i++) {
        if (i && keys[i - 1].is_code_hash)
            keys[i] = keys[i - 1];
        TRY(add_file(store, files.items[i], &keys[i], &was_there[i]));
        if (!as_json)
            text_append_line(text, "%s %s (%s)", was_there[i] ? "already had" : "added", files.items[i],
                             build_id_format(&keys[i].id).text);
    }
    for (size_t i = 0; i < files.count; i++) {
        bool has_debug_info = was_there[i];
        for (size_t j = 0; j < files.count; j++)
            has_debug_info |= keys[j].kind >= COPY_WITH_DEBUG_INFO && build_id_matches(&keys[j].id, &keys[i].id);
        if (!has_debug_info)
            warnings_add(warnings, error_detail(error_new("%s has no debug info", files.items[i]),
                                                "Add the unstripped build, or its debug file, as well."));
    }
    if (!as_json)
        return NULL;
    struct json_object *root = json_new_object();
    struct json_object *binaries = json_set_array(root, "binaries");
    for (size_t i = 0; i < files.count; i++) {
        struct json_object *item = json_append_object(binaries);
        json_set_text(item, "path", files.items[i]);
        store_describe_binary(item, &keys[i]);
        json_set_flag(item, "added", !was_there[i]);
    }
    json_finish(root, text);
    return NULL;
}
