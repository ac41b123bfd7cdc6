#include "fleet/store/binaries.h"

#include "base/text.h"
#include "binary/bolt_map.h"
#include "binary/dwarf/debug_parts.h"
#include "binary/identity.h"
#include "fleet/store/scratch_file.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

enum {
    CHECKSUM_BYTES = 16
};

static const char *const KIND_NAMES[COPY_KIND_COUNT] = {"stripped", "symbols", "full", "debug", "split"};

const char *copy_kind_name(enum copy_kind kind)
{
    return KIND_NAMES[kind];
}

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
        if (*rest++ != '-')
            return false;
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

static bool is_as_good(const struct binary_key *copy, const struct binary_key *wanted)
{
    if (wanted->kind == COPY_OF_SPLIT_UNITS)
        return copy->kind == wanted->kind && build_id_matches(&copy->checksum, &wanted->checksum);
    return copy->kind == wanted->kind || copy->kind == COPY_WITH_DEBUG_INFO ||
           (copy->kind == COPY_WITH_SYMBOLS && wanted->kind == COPY_STRIPPED);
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
            *is_there |= is_as_good(&copy, wanted);
    return NULL;
}

static enum copy_kind kind_of(const struct binary_identity *identity)
{
    return identity->is_package       ? COPY_OF_SPLIT_UNITS
           : !identity->has_code      ? COPY_OF_DEBUG_INFO
           : identity->has_debug_info ? COPY_WITH_DEBUG_INFO
           : identity->has_symbols    ? COPY_WITH_SYMBOLS
                                      : COPY_STRIPPED;
}

static struct build_id shortened(const struct build_id *id)
{
    return build_id_from(id->bytes, MIN_OF(id->size, BUILD_ID_PERF_BYTES));
}

struct error *binary_key_of(int descriptor, const char *name, struct binary_key *parts)
{
    struct binary_identity identity;
    TRY(binary_identify(descriptor, name, &identity));
    parts->kind = kind_of(&identity);
    parts->is_code_hash = !identity.build_id.size;
    if (identity.build_id.size)
        parts->id = shortened(&identity.build_id);
    else if (identity.has_code)
        TRY(binary_hash_segments(descriptor, name, &parts->id));
    if (!parts->id.size)
        return error_detail(error_new("%s holds neither code nor a build ID, so it belongs to no binary", name),
                            "Name it right after its binary.");
    return NULL;
}

struct error *binary_key_of_part(int descriptor, const char *name, const struct build_id *id, struct binary_key *parts)
{
    struct binary_identity identity;
    TRY(binary_identify(descriptor, name, &identity));
    *parts = (struct binary_key){.id = shortened(id), .kind = kind_of(&identity)};
    return NULL;
}

struct error *binaries_put_as(struct store *store, int descriptor, const char *name, struct binary_key *parts,
                              bool *was_there)
{
    *was_there = false;
    /* Of the other kinds, a copy that is there already need not be read. */
    bool goes_by_content = parts->kind == COPY_OF_SPLIT_UNITS;
    if (goes_by_content)
        TRY(binary_hash_file(descriptor, name, CHECKSUM_BYTES, &parts->checksum));
    TRY(find_as_good(store, parts, was_there));
    if (*was_there)
        return NULL;
    if (!goes_by_content)
        TRY(binary_hash_file(descriptor, name, CHECKSUM_BYTES, &parts->checksum));
    AUTO_FREE char *key = string_format(BINARIES_PREFIX "%s/%s-%s", build_id_format(&parts->id).text,
                                        KIND_NAMES[parts->kind], build_id_format(&parts->checksum).text);
    return store_put_file(store, key, descriptor);
}

struct error *binaries_put(struct store *store, int descriptor, const char *name)
{
    struct binary_key parts = {0};
    TRY(binary_key_of(descriptor, name, &parts));
    return binaries_put_as(store, descriptor, name, &parts, &(bool){false});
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

/* The fetching of the objects under one ID. */
struct fetch {
    struct store *store;
    const char *scratch;
    string_vector *sound;
    stored_objects copies;
    struct error *damage; /* the first */
};

static void fetch_deinit(struct fetch *fetch)
{
    stored_objects_deinit(&fetch->copies);
    error_destroy(fetch->damage);
}

/* Leaves `found` as it is if it is open already, or if the object is damaged or of another kind. */
static struct error *fetch_copy(struct fetch *fetch, const char *key, enum copy_kind kind, int *found)
{
    struct binary_key parts;
    if (*found >= 0 || !binary_key_parse(key, &parts) || parts.kind != kind)
        return NULL;
    AUTO_CLOSE int descriptor = -1;
    TRY(scratch_file_create(fetch->scratch, &descriptor));
    struct error *damage;
    TRY(binaries_get_checked(fetch->store, key, descriptor, &damage));
    if (!damage) {
        if (fetch->sound)
            VECTOR_PUSH(fetch->sound, string_copy(key));
        *found = descriptor;
        descriptor = -1;
    } else if (fetch->damage) {
        error_destroy(damage);
    } else {
        fetch->damage = damage;
    }
    return NULL;
}

static struct error *fetch_kind(struct fetch *fetch, enum copy_kind kind, int *found)
{
    VECTOR_EACH(copy, &fetch->copies)
        TRY(fetch_copy(fetch, copy->key, kind, found));
    return NULL;
}

/* Damage matters only if the sound copies do not make up for it. */
static struct error *take_damage(struct fetch *fetch, bool is_made_up_for)
{
    struct error *damage = fetch->damage;
    fetch->damage = NULL;
    if (!is_made_up_for)
        return damage;
    error_destroy(damage);
    return NULL;
}

static struct error *fetch_best(struct fetch *fetch, int *code, int *debug)
{
    TRY(fetch_kind(fetch, COPY_WITH_DEBUG_INFO, code));
    if (*code >= 0)
        return take_damage(fetch, true);
    TRY(fetch_kind(fetch, COPY_OF_DEBUG_INFO, debug));
    TRY(fetch_kind(fetch, COPY_WITH_SYMBOLS, code));
    TRY(fetch_kind(fetch, COPY_STRIPPED, code));
    return take_damage(fetch, *code >= 0 && *debug >= 0);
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

/* Earlier releases took a supplement for a binary with code. */
static struct error *fetch_supplement(const struct fetch *owner, const struct build_id *id, int *found)
{
    CLEANUP(fetch_deinit)
    struct fetch fetch = {.store = owner->store, .scratch = owner->scratch, .sound = owner->sound};
    TRY(list_copies(fetch.store, *id, &fetch.copies));
    TRY(fetch_kind(&fetch, COPY_OF_DEBUG_INFO, found));
    TRY(fetch_kind(&fetch, COPY_WITH_DEBUG_INFO, found));
    return take_damage(&fetch, *found >= 0);
}

static struct error *fetch_parts(struct fetch *fetch, struct held_file *file, bool *is_from_bolt)
{
    VECTOR_EACH(copy, &fetch->copies) {
        int package = -1;
        TRY(fetch_copy(fetch, copy->key, COPY_OF_SPLIT_UNITS, &package));
        if (package >= 0)
            VECTOR_PUSH(&file->packages, package);
    }
    TRY(take_damage(fetch, false));
    /* Whoever uses the file tells what is wrong with it. */
    struct binary *binary = NULL;
    error_destroy(held_file_open(file, "binary", &(struct binary_options){.stays_in_file = true}, &binary));
    struct build_id supplement = binary ? debug_parts_supplement_id(binary) : (struct build_id){0};
    *is_from_bolt = binary && binary_is_from_bolt(binary);
    binary_destroy(binary);
    return supplement.size ? fetch_supplement(fetch, &supplement, &file->supplement) : NULL;
}

static struct error *fetch_build(struct store *store, const struct build_id *id, const char *scratch,
                                 struct held_files *held, string_vector *sound, bool *is_from_bolt)
{
    CLEANUP(fetch_deinit) struct fetch fetch = {.store = store, .scratch = scratch, .sound = sound};
    TRY(list_padded_copies(store, id, &fetch.copies));
    AUTO_CLOSE int code = -1, debug = -1;
    TRY(fetch_best(&fetch, &code, &debug));
    if (code < 0)
        return NULL;
    held_files_add_as(held, code, debug, id);
    code = debug = -1;
    return fetch_parts(&fetch, VECTOR_LAST(&held->list), is_from_bolt);
}

struct error *binaries_fetch(struct store *store, const struct build_id *id, const char *scratch,
                             struct held_files *held, string_vector *sound)
{
    CLEANUP(held_files_deinit) struct held_files fetched = {0};
    bool is_from_bolt = false;
    if (id->size)
        TRY(fetch_build(store, id, scratch, &fetched, sound, &is_from_bolt));
    struct build_id original = bolt_other_build_id(id);
    if (is_from_bolt)
        TRY(fetch_build(store, &original, scratch, &fetched, sound, &is_from_bolt));
    VECTOR_APPEND(&held->list, &fetched.list);
    fetched.list.count = 0;
    return NULL;
}
