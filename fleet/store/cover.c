#include "fleet/store/cover.h"

#include "base/text.h"
#include "binary/identity.h"
#include "fleet/store/keys.h"
#include "fleet/store/scratch_file.h"

#include <string.h>

enum {
    SMALL_PACK_BYTES = 2 << 20 /* a reader keeps such a pack in memory, which is faster and hardly takes more */
};

static void release_frame(void *object, struct byte_span frame)
{
    scratch_file_release(((const struct loaded_object *)object)->mapping, frame);
}

static struct error *open_object(const char *key, struct byte_span bytes, struct loaded_object *object)
{
    TRY(counts_file_open_watched(&object->file, key, bytes, (struct frame_watcher){object, release_frame}));
    struct key_parts parts;
    if (!key_parse(key, &parts) || parts.windows != object->file.merged.count)
        return error_new("%s is damaged: it does not hold as many windows as its name says", key);
    return NULL;
}

static struct window_id id_in_key(const char *key)
{
    struct key_parts parts;
    key_parse(key, &parts);
    return parts.id;
}

static struct error *check_key(const char *key, struct window_id id)
{
    struct window_id named = id_in_key(key);
    return window_id_order(&id, &named) ? error_new("%s is damaged: its checksum is not the one in its name", key)
                                        : NULL;
}

struct error *object_id_of_file(int descriptor, struct window_id *id)
{
    struct build_id hash;
    TRY(binary_hash_file(descriptor, "a temporary file", sizeof id->bytes, &hash));
    memcpy(id->bytes, hash.bytes, sizeof id->bytes);
    return NULL;
}

struct error *object_map(int descriptor, const char *key, struct loaded_object *object, struct error **damage)
{
    TRY(scratch_file_map(descriptor, &object->mapping));
    *damage = open_object(key, object->mapping, object);
    return NULL;
}

static struct error *load_into_file(struct store *store, const char *key, struct load_options options,
                                    struct loaded_object *object, struct error **damage)
{
    AUTO_CLOSE int descriptor = -1;
    TRY(scratch_file_create(options.scratch, &descriptor));
    TRY(store_get_file(store, key, descriptor));
    struct window_id id = id_in_key(key);
    if (options.checks_key)
        TRY(object_id_of_file(descriptor, &id));
    TRY(object_map(descriptor, key, object, damage));
    if (!*damage)
        *damage = check_key(key, id);
    return NULL;
}

struct error *object_load(struct store *store, const char *key, struct load_options options,
                          struct loaded_object *object, struct error **damage)
{
    *damage = NULL;
    counts_file_deinit(&object->file);
    scratch_file_unmap(&object->mapping);
    object->bytes.count = 0;
    if (options.scratch && text_starts_with(key, PACKS_PREFIX))
        return load_into_file(store, key, options, object, damage);
    TRY(store_get(store, key, &object->bytes));
    struct byte_span bytes = {object->bytes.items, object->bytes.count};
    *damage = open_object(key, bytes, object);
    if (!*damage && options.checks_key)
        *damage = check_key(key, window_id_of(bytes));
    return NULL;
}

void object_release_entry(const struct loaded_object *object, const struct counts_entry *entry)
{
    scratch_file_release(object->mapping, entry->frame);
}

void loaded_object_deinit(struct loaded_object *object)
{
    counts_file_deinit(&object->file);
    buffer_deinit(&object->bytes);
    scratch_file_unmap(&object->mapping);
    *object = (struct loaded_object){0};
}

struct error *object_check_entries(const struct loaded_object *object, const struct entry_visitor *visitor)
{
    const struct counts_file *file = &object->file;
    struct error *error = NULL;
    for (size_t i = 0; !error && i < file->entries.count; i++) {
        struct counts_sum *sum =
            counts_sum_create(&(struct counts_sum_options){.keeps_paths = true, .keeps_call_stacks = true});
        error = counts_sum_add(sum, file, &file->entries.items[i], 1);
        if (!error && visitor) {
            CLEANUP(counts_deinit) struct counts counts = {0};
            counts_sum_finish(sum, &counts);
            visitor->visit(visitor->context, &file->entries.items[i], &counts);
        }
        counts_sum_destroy(sum);
        object_release_entry(object, &file->entries.items[i]);
    }
    return error;
}

struct error *partition_keeps_changing(const struct partition *partition)
{
    AUTO_FREE char *folder = key_of_partition("", partition->service, partition->hour, partition->lane);
    return error_detail(
        error_new("the objects of %s changed %d times while they were read", folder, PARTITION_MOST_ATTEMPTS),
        "Run fewer compactions at once, and check that the store lists only objects that it has.");
}

struct candidate {
    const char *key;
    window_ids ids;
};

struct choice {
    VECTOR(struct candidate) packs;
    window_ids packed, loose; /* of all packs, and of the listed windows; sorted, once each */
};

static void choice_deinit(struct choice *choice)
{
    VECTOR_EACH(pack, &choice->packs)
        VECTOR_DEINIT(&pack->ids);
    VECTOR_DEINIT(&choice->packs);
    VECTOR_DEINIT(&choice->packed);
    VECTOR_DEINIT(&choice->loose);
}

static void sort_unique(window_ids *ids)
{
    VECTOR_SORT(ids, window_id_order);
    size_t kept = 0;
    VECTOR_EACH(id, ids)
        if (!kept || window_id_order(id, &ids->items[kept - 1]) != 0)
            ids->items[kept++] = *id;
    ids->count = kept;
}

/* Only one pack is in memory at a time. The last is the largest, which is nearly always the choice. */
static struct error *read_packs(struct store *store, const struct partition *partition, struct load_options options,
                                struct choice *choice, struct cover *cover)
{
    VECTOR_EACH(pack, &partition->packs) {
        struct error *damage;
        TRY(object_load(store, pack->key, options, &cover->pack, &damage));
        cover->pack_key = damage ? NULL : pack->key;
        if (damage) {
            VECTOR_PUSH(&cover->damaged, (struct cover_damage){pack->key, damage});
            continue;
        }
        struct candidate candidate = {.key = pack->key};
        /* A lone pack has no rival to be compared with, and its list can be long. */
        if (partition->packs.count > 1)
            VECTOR_APPEND(&candidate.ids, &cover->pack.file.merged);
        VECTOR_APPEND(&choice->packed, &candidate.ids);
        VECTOR_PUSH(&choice->packs, candidate);
    }
    sort_unique(&choice->packed);
    return NULL;
}

static const struct candidate *choose_pack(const struct choice *choice, uint64_t *least_missed)
{
    const struct candidate *best = NULL;
    VECTOR_EACH(pack, &choice->packs) {
        uint64_t missed = 0;
        VECTOR_EACH(id, &choice->packed)
            missed += !window_ids_hold(&pack->ids, id) && !window_ids_hold(&choice->loose, id);
        if (!best || missed <= *least_missed) {
            best = pack;
            *least_missed = missed;
        }
    }
    return best;
}

static void add_windows(const struct partition *partition, const struct choice *choice, struct cover *cover)
{
    if (!choice->loose.count)
        return;
    AUTO_FREE bool *is_taken = memory_zeroed(choice->loose.count, sizeof(bool));
    VECTOR_EACH(window, &partition->windows) {
        struct window_id id = id_in_key(window->key);
        const struct window_id *at = bsearch(&id, choice->loose.items, choice->loose.count, sizeof id, window_id_order);
        if (is_taken[at - choice->loose.items] || window_ids_hold(&cover->pack.file.merged, &id))
            continue;
        is_taken[at - choice->loose.items] = true;
        VECTOR_PUSH(&cover->windows, (struct cover_window){window->key, window_ids_hold(&choice->packed, &id)});
    }
}

static struct error *choose(struct store *store, const struct partition *partition, struct load_options options,
                            struct cover *cover)
{
    CLEANUP(choice_deinit) struct choice choice = {0};
    TRY(read_packs(store, partition, options, &choice, cover));
    VECTOR_EACH(window, &partition->windows)
        VECTOR_PUSH(&choice.loose, id_in_key(window->key));
    sort_unique(&choice.loose);
    const struct candidate *best = choose_pack(&choice, &cover->unreachable);
    if (!best) {
        loaded_object_deinit(&cover->pack);
    } else if (best->key != cover->pack_key) {
        struct error *damage;
        TRY(object_load(store, best->key, options, &cover->pack, &damage));
        TRY(damage);
        cover->pack_key = best->key;
    }
    add_windows(partition, &choice, cover);
    return NULL;
}

static char *all_keys(const struct partition *partition)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    VECTOR_EACH(object, &partition->windows)
        buffer_text(&text, object->key);
    VECTOR_EACH(object, &partition->packs)
        buffer_text(&text, object->key);
    return string_copy(buffer_as_string(&text));
}

struct error *cover_find(struct store *store, struct partition *partition, struct load_options options,
                         struct cover *cover)
{
    /* A pack may hold windows that came after the windows were listed. Only a loss that stays is a loss. */
    AUTO_FREE char *last_keys = NULL;
    for (int attempt = 0; attempt < PARTITION_MOST_ATTEMPTS; attempt++) {
        cover_deinit(cover);
        if (attempt)
            TRY(partition_list(store, partition));
        struct error *error = choose(store, partition, options, cover);
        if (error_take_if_gone(error))
            continue;
        if (error || !cover->unreachable)
            return error;
        AUTO_FREE char *earlier_keys = last_keys;
        last_keys = all_keys(partition);
        if (earlier_keys && strcmp(earlier_keys, last_keys) == 0)
            return NULL;
    }
    return partition_keeps_changing(partition);
}

struct error *cover_explain_unreachable(const struct cover *cover)
{
    return error_detail(error_new("%s overlaps with another pack, so %s window%s of that one cannot be counted",
                                  cover->pack_key, COUNTED(cover->unreachable)),
                        "Objects were deleted, or two stores were copied into one. Restore the missing objects, or "
                        "delete the other packs of that folder.");
}

void cover_deinit(struct cover *cover)
{
    loaded_object_deinit(&cover->pack);
    VECTOR_EACH(damage, &cover->damaged)
        error_destroy(damage->error);
    VECTOR_DEINIT(&cover->damaged);
    VECTOR_DEINIT(&cover->windows);
    *cover = (struct cover){0};
}

static struct error *give_objects(struct store *store, struct cover *cover, const struct partition_reader *reader,
                                  bool *has_changed)
{
    VECTOR_EACH(damage, &cover->damaged) {
        struct error *error = damage->error;
        damage->error = NULL;
        TRY(reader->damaged(reader->context, damage->key, error));
    }
    if (cover->unreachable)
        TRY(reader->damaged(reader->context, cover->pack_key, cover_explain_unreachable(cover)));
    if (cover->pack_key)
        TRY(reader->object(reader->context, &cover->pack));
    loaded_object_deinit(&cover->pack);
    CLEANUP(loaded_object_deinit) struct loaded_object object = {0};
    VECTOR_EACH(window, &cover->windows) {
        struct error *damage;
        struct error *error = object_load(store, window->key, (struct load_options){0}, &object, &damage);
        *has_changed = error_take_if_gone(error);
        if (*has_changed)
            return NULL;
        TRY(error);
        TRY(damage ? reader->damaged(reader->context, window->key, damage) : reader->object(reader->context, &object));
    }
    return NULL;
}

static bool has_large_pack(const struct partition *partition)
{
    VECTOR_EACH(pack, &partition->packs)
        if (pack->size > SMALL_PACK_BYTES)
            return true;
    return false;
}

struct error *partition_read(struct store *store, struct partition *partition, const struct partition_reader *reader)
{
    for (int attempt = 0; attempt < PARTITION_MOST_ATTEMPTS; attempt++) {
        CLEANUP(cover_deinit) struct cover cover = {0};
        bool has_changed = false;
        TRY(cover_find(store, partition,
                       (struct load_options){.scratch = has_large_pack(partition) ? reader->scratch : NULL}, &cover));
        TRY(give_objects(store, &cover, reader, &has_changed));
        if (!has_changed)
            return NULL;
        reader->restart(reader->context);
        TRY(partition_list(store, partition));
    }
    return partition_keeps_changing(partition);
}
