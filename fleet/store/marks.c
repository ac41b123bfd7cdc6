#include "fleet/store/marks.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"
#include "fleet/store/keys.h"

#include <errno.h>
#include <string.h>

enum {
    MARKS_OBJECT_VERSION = 1
};

static const char MAGIC[] = "hotfeed marks\n";

/* IDs are cut, and may have been padded, as perf.data has them. */
static char *prefix_of(const struct build_id *id)
{
    struct build_id padded = {.size = BUILD_ID_PERF_BYTES};
    memcpy(padded.bytes, id->bytes, MIN_OF(id->size, padded.size));
    return string_format(MARKS_PREFIX "%s/", build_id_format(&padded).text);
}

static struct build_id_text checksum_of(const struct buffer *bytes)
{
    struct window_id hash = window_id_of((struct byte_span){bytes->items, bytes->count});
    struct build_id checksum = build_id_from(hash.bytes, sizeof hash.bytes);
    return build_id_format(&checksum);
}

bool marks_key_parse(const char *key, struct build_id *id)
{
    if (!text_starts_with(key, MARKS_PREFIX))
        return false;
    const char *rest = key + strlen(MARKS_PREFIX);
    *id = build_id_take(&rest);
    if (id->size != BUILD_ID_PERF_BYTES || *rest != '/')
        return false;
    rest++;
    return build_id_take(&rest).size == sizeof(struct window_id) && !*rest;
}

struct error *marks_put(struct store *store, const struct build_id *id, const struct profile *marked)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    buffer_string(&bytes, MAGIC);
    buffer_uleb(&bytes, MARKS_OBJECT_VERSION);
    const struct buffer *sections[] = {&marked->program_marks, &marked->source_marks};
    for (size_t i = 0; i < COUNT_OF(sections); i++) {
        buffer_uleb(&bytes, sections[i]->count);
        buffer_append(&bytes, sections[i]->items, sections[i]->count);
    }
    AUTO_FREE char *prefix = prefix_of(id), *key = string_format("%s%s", prefix, checksum_of(&bytes).text);
    return store_put(store, key, bytes.items, bytes.count);
}

static struct error *unreadable(const char *key, const char *reason)
{
    struct error *error =
        error_detail(error_new("%s %s", key, reason), "Delete it, and add the binary again where its source is.");
    error->system_code = EBADMSG;
    return error;
}

struct error *marks_get_object(struct store *store, const char *key, struct profile *marked)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    TRY(store_get(store, key, &bytes));
    if (strcmp(path_base_name(key), checksum_of(&bytes).text) != 0)
        return unreadable(key, "is damaged: its checksum is not the one in its name");
    struct cursor cursor = cursor_over(bytes.items, bytes.count);
    if (strcmp(cursor_string(&cursor), MAGIC) != 0 || cursor_uleb(&cursor) != MARKS_OBJECT_VERSION)
        return unreadable(key, "holds no marks that this version of hotfeed can read");
    struct cursor programs = cursor_slice(&cursor, cursor_uleb(&cursor));
    struct cursor sources = cursor_slice(&cursor, cursor_uleb(&cursor));
    if (cursor.failed)
        return unreadable(key, "is damaged: it is cut short");
    buffer_append(&marked->program_marks, programs.bytes + programs.position, cursor_left(&programs));
    buffer_append(&marked->source_marks, sources.bytes + sources.position, cursor_left(&sources));
    return NULL;
}

/* A build may have been added twice, and once with less of its source. */
struct error *marks_get(struct store *store, const struct build_id *id, struct profile *marked)
{
    CLEANUP(stored_objects_deinit) stored_objects objects = {0};
    AUTO_FREE char *prefix = prefix_of(id);
    TRY(store_list(store, prefix, &objects));
    const struct stored_object *largest = NULL;
    VECTOR_EACH(object, &objects)
        if (marks_key_parse(object->key, &(struct build_id){0}) && (!largest || object->size > largest->size))
            largest = object;
    return largest ? marks_get_object(store, largest->key, marked) : NULL;
}
