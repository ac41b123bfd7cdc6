#include "fleet/store/binaries.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/identity.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHECKSUM_BYTES = 16
};

static const char *const KIND_NAMES[COPY_KIND_COUNT] = {"stripped-", "symbols-", "full-", "debug-"};

bool binary_key_parse(const char *key, struct binary_key *parts)
{
    if (!text_starts_with(key, BINARIES_PREFIX))
        return false;
    const char *rest = key + strlen(BINARIES_PREFIX);
    parts->id = build_id_take(&rest);
    if (!parts->id.size || parts->id.size > BUILD_ID_PERF_BYTES || *rest++ != '/' || strpbrk(key, "ABCDEF"))
        return false;
    for (parts->kind = 0; parts->kind < COPY_KIND_COUNT; parts->kind++) {
        if (!text_starts_with(rest, KIND_NAMES[parts->kind]))
            continue;
        rest += strlen(KIND_NAMES[parts->kind]);
        parts->checksum = build_id_take(&rest);
        return !*rest && parts->checksum.size == CHECKSUM_BYTES;
    }
    return false;
}

static struct error *list_copies(struct store *store, struct build_id id, stored_objects *copies)
{
    id.size = MIN_OF(id.size, BUILD_ID_PERF_BYTES);
    AUTO_FREE char *prefix = string_format(BINARIES_PREFIX "%s/", build_id_format(&id).text);
    return store_list(store, prefix, copies);
}

/* Credentials that may only write cannot tell. The same bytes are then written to the same key again. */
static struct error *find_as_good(struct store *store, const struct binary_key *wanted, bool *is_there)
{
    CLEANUP(stored_objects_deinit) stored_objects copies = {0};
    struct error *error = list_copies(store, wanted->id, &copies);
    if (error && error->system_code != EACCES)
        return error;
    error_destroy(error);
    struct binary_key copy;
    VECTOR_EACH(object, &copies)
        if (binary_key_parse(object->key, &copy))
            *is_there |= copy.kind == wanted->kind || copy.kind == COPY_WITH_DEBUG_INFO ||
                         (copy.kind == COPY_WITH_SYMBOLS && wanted->kind == COPY_STRIPPED);
    return NULL;
}

struct error *binaries_put_as(struct store *store, int descriptor, const char *name, struct binary_key *parts,
                              bool *was_there)
{
    *was_there = false;
    struct binary_identity identity;
    TRY(binary_identify(descriptor, name, &identity));
    parts->kind = !identity.has_code        ? COPY_OF_DEBUG_INFO
                  : identity.has_debug_info ? COPY_WITH_DEBUG_INFO
                  : identity.has_symbols    ? COPY_WITH_SYMBOLS
                                            : COPY_STRIPPED;
    parts->is_code_hash = !identity.build_id.size;
    if (identity.build_id.size)
        parts->id = build_id_from(identity.build_id.bytes, MIN_OF(identity.build_id.size, BUILD_ID_PERF_BYTES));
    else if (identity.has_code)
        TRY(binary_hash_segments(descriptor, name, &parts->id));
    if (!parts->id.size)
        return error_detail(error_new("%s holds neither code nor a build ID, so it belongs to no binary", name),
                            "Name it right after its binary.");
    TRY(find_as_good(store, parts, was_there));
    if (*was_there)
        return NULL;
    TRY(binary_hash_file(descriptor, name, CHECKSUM_BYTES, &parts->checksum));
    AUTO_FREE char *key = string_format(BINARIES_PREFIX "%s/%s%s", build_id_format(&parts->id).text,
                                        KIND_NAMES[parts->kind], build_id_format(&parts->checksum).text);
    return store_put_file(store, key, descriptor);
}

struct error *binaries_put(struct store *store, int descriptor, const char *name)
{
    return binaries_put_as(store, descriptor, name, &(struct binary_key){0}, &(bool){false});
}

struct error *binaries_get_checked(struct store *store, const char *key, int descriptor, struct error **damage)
{
    *damage = NULL;
    TRY(store_get_file(store, key, descriptor));
    struct build_id checksum;
    TRY(binary_hash_file(descriptor, key, CHECKSUM_BYTES, &checksum));
    struct binary_key parts;
    if (binary_key_parse(key, &parts) && build_id_matches(&checksum, &parts.checksum))
        return NULL;
    *damage = error_detail(error_new("%s is damaged: its checksum is not the one in its name", key),
                           "Delete it, and add the binary again with 'hotfeed store add-binary'.");
    (*damage)->system_code = EBADMSG;
    return NULL;
}

/* Leaves the path NULL if there is no sound copy of that kind. The first damage is kept. */
static struct error *fetch_kind(struct store *store, const stored_objects *copies, enum copy_kind kind,
                                const char *wanted_path, char **path, struct error **first_damage)
{
    struct binary_key parts;
    VECTOR_EACH(copy, copies) {
        if (*path || !binary_key_parse(copy->key, &parts) || parts.kind != kind)
            continue;
        AUTO_CLOSE int descriptor = open(wanted_path, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW, 0600);
        if (descriptor < 0)
            return error_from_errno(errno, "cannot create %s", wanted_path);
        struct error *damage;
        struct error *error = binaries_get_checked(store, copy->key, descriptor, &damage);
        if (error || damage)
            unlink(wanted_path);
        else
            *path = string_copy(wanted_path);
        if (*first_damage)
            error_destroy(damage);
        else
            *first_damage = damage;
        TRY(error);
    }
    return NULL;
}

static struct error *fetch_best(struct store *store, const stored_objects *copies, const char *path,
                                struct fetched_binary *fetched, struct error **damage)
{
    TRY(fetch_kind(store, copies, COPY_WITH_DEBUG_INFO, path, &fetched->path, damage));
    bool has_debug_info = fetched->path;
    if (!has_debug_info) {
        AUTO_FREE char *debug_path = string_format("%s.debug", path);
        TRY(fetch_kind(store, copies, COPY_OF_DEBUG_INFO, debug_path, &fetched->debug_path, damage));
        TRY(fetch_kind(store, copies, COPY_WITH_SYMBOLS, path, &fetched->path, damage));
        TRY(fetch_kind(store, copies, COPY_STRIPPED, path, &fetched->path, damage));
        has_debug_info = fetched->path && fetched->debug_path;
    }
    /* Damage matters only if the sound copies do not make up for it. */
    if (has_debug_info) {
        error_destroy(*damage);
        *damage = NULL;
    }
    return NULL;
}

/* perf once padded short IDs with zeros. Linkers write 20, 16 or 8 bytes. */
static struct error *list_padded_copies(struct store *store, const struct build_id *id, stored_objects *copies)
{
    TRY(list_copies(store, *id, copies));
    for (size_t size = 16; size && !copies->count && id->size == BUILD_ID_PERF_BYTES; size -= 8) {
        struct build_id shorter = build_id_from(id->bytes, size);
        if (build_id_matches(&shorter, id))
            TRY(list_copies(store, shorter, copies));
    }
    return NULL;
}

struct error *binaries_fetch(struct store *store, const struct build_id *id, const char *name, const char *directory,
                             struct fetched_binary *fetched)
{
    *fetched = (struct fetched_binary){0};
    CLEANUP(stored_objects_deinit) stored_objects copies = {0};
    if (id->size)
        TRY(list_padded_copies(store, id, &copies));
    if (!copies.count)
        return NULL;
    AUTO_FREE char *folder = string_format("%s/%s", directory, build_id_format(id).text);
    if (mkdir(folder, 0700) != 0 && errno != EEXIST)
        return error_from_errno(errno, "cannot create %s", folder);
    /* The name comes from the store, and must not lead out of the folder. */
    name = path_base_name(name);
    AUTO_FREE char *path = string_format("%s/%.240s", folder, name[strspn(name, ".")] ? name : "binary");
    struct error *damage = NULL;
    struct error *error = fetch_best(store, &copies, path, fetched, &damage);
    if (!error && !damage)
        return NULL;
    free(fetched->path);
    free(fetched->debug_path);
    *fetched = (struct fetched_binary){0};
    if (error)
        error_destroy(damage);
    return error ? error : damage;
}
