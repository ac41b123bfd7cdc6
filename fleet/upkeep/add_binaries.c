#include "fleet/upkeep/add_binaries.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/identity.h"
#include "emit/text/json.h"
#include "fleet/store/companions.h"
#include "fleet/upkeep/store_overview.h"
#include "fleet/upkeep/take_marks.h"

#include <errno.h>
#include <fcntl.h>

struct added_file {
    char *path;
    struct binary_key key;
    bool was_there;
};

struct addition {
    struct store *store;
    struct companion_search search;
    string_list binaries;            /* the named files that have a place of their own in the store */
    string_list parts;               /* those that only a binary can place */
    VECTOR(struct added_file) added; /* begins with `binaries` */
    struct warnings *warnings;
};

static void addition_deinit(struct addition *addition)
{
    VECTOR_DEINIT(&addition->search.named);
    VECTOR_DEINIT(&addition->search.packages);
    VECTOR_DEINIT(&addition->binaries);
    VECTOR_DEINIT(&addition->parts);
    VECTOR_EACH(file, &addition->added)
        free(file->path);
    VECTOR_DEINIT(&addition->added);
}

static struct error *open_file(const char *path, int *descriptor)
{
    *descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    return *descriptor < 0 ? error_from_errno(errno, "cannot open %s", path) : NULL;
}

static struct error *sort_files(struct addition *addition, string_list files)
{
    VECTOR_EACH(path, &files) {
        AUTO_CLOSE int descriptor = -1;
        struct binary_identity identity;
        TRY(open_file(*path, &descriptor));
        TRY(binary_identify(descriptor, *path, &identity));
        bool is_part = identity.has_split_units || (!identity.is_linked && !identity.build_id.size);
        string_list *role = is_part ? &addition->parts : &addition->binaries;
        string_list *hints = identity.is_package ? &addition->search.packages : &addition->search.named;
        VECTOR_PUSH(role, *path);
        VECTOR_PUSH(hints, *path);
    }
    if (addition->parts.count && !addition->binaries.count)
        return error_detail(error_new("%s does not say which binary it belongs to", addition->parts.items[0]),
                            "Name it together with the unstripped binary, or with its debug file.");
    return NULL;
}

struct error *add_binaries_check(string_list files)
{
    CLEANUP(addition_deinit) struct addition addition = {0};
    return sort_files(&addition, files);
}

static struct error *put(struct addition *addition, int descriptor, const char *path, struct binary_key key)
{
    bool was_there;
    TRY(binaries_put_as(addition->store, descriptor, path, &key, &was_there));
    VECTOR_PUSH(&addition->added, (struct added_file){string_copy(path), key, was_there});
    return NULL;
}

static struct error *add_named(struct addition *addition, const char *path)
{
    AUTO_CLOSE int descriptor = -1;
    TRY(open_file(path, &descriptor));
    struct binary_key key = {0};
    if (addition->added.count && VECTOR_LAST(&addition->added)->key.is_code_hash)
        key = VECTOR_LAST(&addition->added)->key;
    TRY(binary_key_of(descriptor, path, &key));
    return put(addition, descriptor, path, key);
}

static bool was_added(const struct addition *addition, const struct companion *file)
{
    VECTOR_EACH(earlier, &addition->added)
        if (build_id_matches(&earlier->key.id, &file->key.id) && file_is_same(earlier->path, file->name))
            return true;
    return false;
}

/* Of several files of one build, the one with the most of its code speaks for all. */
static bool speaks_for_build(const struct addition *addition, size_t number)
{
    const struct binary_key *own = &addition->added.items[number].key;
    for (size_t i = 0; i < addition->binaries.count; i++) {
        const struct binary_key *other = &addition->added.items[i].key;
        bool is_better = other->kind == own->kind ? i < number
                                                  : other->kind != COPY_OF_DEBUG_INFO &&
                                                        (own->kind == COPY_OF_DEBUG_INFO || other->kind > own->kind);
        if (is_better && build_id_matches(&own->id, &other->id))
            return false;
    }
    return true;
}

static void warn_of_lack(struct addition *addition, const struct added_file *file, struct error *lack)
{
    if (lack->system_code == ENODATA && !file->was_there)
        warnings_add(addition->warnings, error_detail(error_new("%s", lack->message),
                                                      "Add the unstripped build, or its debug file, as well."));
    else if (lack->system_code != ENODATA)
        warnings_add(addition->warnings,
                     error_detail(error_new("%s", lack->message),
                                  "Unless the store has the rest, 'hotfeed pull' cannot use all of this build. Name "
                                  "its .dwp or .dwo files, dwz's supplement or BOLT's input together with it."));
    error_destroy(lack);
}

static struct error *add_companions(struct addition *addition, size_t number)
{
    const struct added_file file = addition->added.items[number];
    AUTO_CLOSE int descriptor = -1;
    struct binary_identity identity;
    TRY(open_file(file.path, &descriptor));
    TRY(binary_identify(descriptor, file.path, &identity));
    if (!identity.is_linked)
        return NULL;
    CLEANUP(companions_deinit) companions found = {0};
    struct error *lack = NULL;
    TRY(companions_find(descriptor, file.path, &file.key.id, &addition->search, &found, &lack));
    if (lack)
        warn_of_lack(addition, &file, lack);
    VECTOR_EACH(companion, &found)
        if (!was_added(addition, companion))
            TRY(put(addition, companion->descriptor, companion->name, companion->key));
    return NULL;
}

static struct error *add_all(struct addition *addition)
{
    VECTOR_EACH(path, &addition->binaries)
        TRY(add_named(addition, *path));
    for (size_t i = 0; i < addition->binaries.count; i++)
        if (speaks_for_build(addition, i))
            TRY(add_companions(addition, i));
    for (size_t i = 0; i < addition->binaries.count; i++) {
        const struct added_file *file = &addition->added.items[i];
        if (file->key.kind == COPY_WITH_DEBUG_INFO || file->key.kind == COPY_OF_DEBUG_INFO)
            TRY(take_marks(addition->store, file->path, &file->key.id, addition->warnings));
    }
    if (addition->parts.count && addition->added.count == addition->binaries.count)
        return error_detail(error_new("%s belongs to none of the binaries that are named", addition->parts.items[0]),
                            "Name it together with its unstripped binary, or with the debug file of that.");
    return NULL;
}

static void write_json(const struct addition *addition, struct buffer *text)
{
    struct json_object *root = json_new_object();
    struct json_object *binaries = json_set_array(root, "binaries");
    VECTOR_EACH(file, &addition->added) {
        struct json_object *item = json_append_object(binaries);
        json_set_text(item, "path", file->path);
        store_describe_binary(item, &file->key);
        json_set_flag(item, "added", !file->was_there);
    }
    json_finish(root, text);
}

struct error *add_binaries(struct store *store, string_list files, const char *scratch, bool as_json,
                           struct buffer *text, struct warnings *warnings)
{
    CLEANUP(addition_deinit)
    struct addition addition = {.store = store, .search.scratch = scratch, .warnings = warnings};
    TRY(sort_files(&addition, files));
    struct error *error = add_all(&addition);
    if (as_json && !error)
        write_json(&addition, text);
    for (size_t i = 0; !as_json && i < addition.added.count; i++) {
        const struct added_file *file = &addition.added.items[i];
        text_append_line(text, "%s %s (%s)", file->was_there ? "already had" : "added", file->path,
                         build_id_format(&file->key.id).text);
    }
    return error;
}
