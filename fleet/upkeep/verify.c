#include "fleet/upkeep/verify.h"

#include "base/parallel.h"
#include "base/text.h"
#include "fleet/store/cover.h"
#include "fleet/store/keys.h"
#include "fleet/store/marks.h"
#include "fleet/store/scratch_file.h"

#include <errno.h>
#include <string.h>

/* The check of one partition. */
struct part {
    struct store *store;
    struct partition *partition;
    struct load_options loading;
    struct survey_service found;
    verify_damages damaged;
};

static void damages_deinit(verify_damages *damaged)
{
    VECTOR_EACH(damage, damaged) {
        free(damage->key);
        error_destroy(damage->error);
    }
    VECTOR_DEINIT(damaged);
}

static void note_entry(void *context, const struct counts_entry *entry, const struct counts *counts)
{
    survey_add_entry(context, entry, counts);
}

static struct error *check_objects(struct part *part, const stored_objects *objects)
{
    CLEANUP(loaded_object_deinit) struct loaded_object object = {0};
    VECTOR_EACH(listed, objects) {
        struct error *damage;
        TRY(object_load(part->store, listed->key, part->loading, &object, &damage));
        struct survey_service found = {.objects = 1, .bytes = object.bytes.count + object.mapping.size};
        if (!damage)
            damage = object_check_entries(&object, &(struct entry_visitor){&found, note_entry});
        survey_absorb(&part->found, &found);
        if (damage)
            VECTOR_PUSH(&part->damaged, (struct verify_damage){string_copy(listed->key), damage});
    }
    return NULL;
}

static struct error *check_partition(struct part *part)
{
    CLEANUP(cover_deinit) struct cover cover = {0};
    if (part->partition->packs.count > 1)
        TRY(cover_find(part->store, part->partition, part->loading, &cover));
    if (cover.unreachable)
        VECTOR_PUSH(&part->damaged,
                    (struct verify_damage){string_copy(cover.pack_key), cover_explain_unreachable(&cover)});
    TRY(check_objects(part, &part->partition->packs));
    return check_objects(part, &part->partition->windows);
}

static struct error *check_numbered_partition(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct part *part = (struct part *)context + index;
    for (int attempt = 0; attempt < PARTITION_MOST_ATTEMPTS; attempt++) {
        struct error *error = check_partition(part);
        if (!error_take_if_gone(error))
            return error;
        survey_service_deinit(&part->found);
        damages_deinit(&part->damaged);
        TRY(partition_list(part->store, part->partition));
    }
    return partition_keeps_changing(part->partition);
}

static struct error *check_service(struct store *store, const char *name, size_t jobs, const char *scratch,
                                   struct survey_service *service, struct verification *result)
{
    CLEANUP(partitions_deinit) partitions found = {0};
    TRY(catalog_partitions(store, name, (struct time_range){0}, &found, NULL));
    AUTO_FREE struct part *parts = memory_zeroed(found.count + 1, sizeof *parts);
    for (size_t i = 0; i < found.count; i++)
        parts[i] = (struct part){.store = store, .partition = &found.items[i], .loading = {true, scratch}};
    struct error *error = parallel_for(found.count, jobs, check_numbered_partition, parts);
    for (size_t i = 0; i < found.count; i++) {
        survey_absorb(service, &parts[i].found);
        VECTOR_APPEND(&result->damaged, &parts[i].damaged);
        VECTOR_DEINIT(&parts[i].damaged);
    }
    result->objects += service->objects;
    result->bytes += service->bytes;
    return error;
}

static struct error *check_binary(struct store *store, const struct stored_object *object, const char *scratch,
                                  struct verification *result)
{
    struct error *damage = NULL;
    if (interner_find(&result->survey.sound_keys, object->key, strlen(object->key)) == SIZE_MAX) {
        AUTO_CLOSE int descriptor = -1;
        TRY(scratch_file_create(scratch, &descriptor));
        struct error *error = binaries_get_checked(store, object->key, descriptor, &damage);
        if (error)
            return error_take_if_gone(error) ? NULL : error;
    }
    result->objects++;
    result->bytes += object->size;
    if (damage)
        VECTOR_PUSH(&result->damaged, (struct verify_damage){string_copy(object->key), damage});
    return NULL;
}

static bool is_of_service(const struct build_id *id, const struct survey_service *service)
{
    VECTOR_EACH(build, &service->builds)
        if (build_id_matches(id, &build->id))
            return true;
    return false;
}

static struct error *check_marks(struct store *store, const struct survey_service *only, struct verification *result)
{
    CLEANUP(stored_objects_deinit) stored_objects objects = {0};
    TRY(store_list(store, MARKS_PREFIX, &objects));
    struct build_id id;
    VECTOR_EACH(object, &objects) {
        if (!marks_key_parse(object->key, &id)) {
            VECTOR_PUSH(&result->foreign, string_copy(object->key));
        } else if (!only || is_of_service(&id, only)) {
            CLEANUP(profile_deinit) struct profile marked = {0};
            struct error *error = marks_get_object(store, object->key, &marked);
            if (error && error->system_code == EBADMSG)
                VECTOR_PUSH(&result->damaged, (struct verify_damage){string_copy(object->key), error});
            else if (error && !error_take_if_gone(error))
                return error;
            result->objects++;
            result->bytes += object->size;
        }
    }
    return NULL;
}

/* Checks the binaries of one service, or else all of them, and notes the keys that are not hotfeed's. */
static struct error *check_rest(struct store *store, const struct survey_service *only, const char *scratch,
                                struct verification *result)
{
    CLEANUP(stored_objects_deinit) stored_objects objects = {0};
    AUTO_FREE char *windows = only ? key_of_service(WINDOWS_PREFIX, only->name) : string_copy(WINDOWS_PREFIX);
    AUTO_FREE char *packs = only ? key_of_service(PACKS_PREFIX, only->name) : string_copy(PACKS_PREFIX);
    TRY(store_list(store, BINARIES_PREFIX, &objects));
    TRY(store_list(store, packs, &objects));
    TRY(store_list(store, windows, &objects));
    struct binary_key key;
    VECTOR_EACH(object, &objects) {
        bool is_binary = binary_key_parse(object->key, &key);
        if (is_binary && (!only || is_of_service(&key.id, only)))
            TRY(check_binary(store, object, scratch, result));
        if (!is_binary && !key_parse(object->key, &(struct key_parts){0}))
            VECTOR_PUSH(&result->foreign, string_copy(object->key));
    }
    return check_marks(store, only, result);
}

struct error *verify_store(struct store *store, const char *service, size_t jobs, const char *scratch,
                           struct verification *result)
{
    CLEANUP(string_vector_deinit) string_vector names = {0};
    TRY(catalog_chosen_services(store, service, &names));
    AUTO_FREE struct survey_service *found = memory_zeroed(names.count + 1, sizeof *found);
    struct error *error = NULL;
    for (size_t i = 0; !error && i < names.count; i++)
        error = check_service(store, names.items[i], jobs, scratch, &found[i], result);
    for (size_t i = 0; i < names.count; i++)
        survey_add_service(&result->survey, names.items[i], &found[i]);
    TRY(error);
    /* Binaries come last, since an agent may have added both a build and its windows meanwhile. */
    TRY(survey_judge_builds(store, jobs, scratch, &(struct complete_builds){0}, &result->survey));
    const struct survey_service *only =
        names.count ? result->survey.services.items : &(struct survey_service){.name = service};
    return check_rest(store, service ? only : NULL, scratch, result);
}

static uint64_t count_builds(const struct verification *result, enum binary_state state)
{
    uint64_t count = 0;
    VECTOR_EACH(service, &result->survey.services)
        VECTOR_EACH(build, &service->builds)
            count += build->binary == state;
    return count;
}

void verification_deinit(struct verification *result)
{
    damages_deinit(&result->damaged);
    string_vector_deinit(&result->foreign);
    survey_deinit(&result->survey);
}

struct error *verification_judge(const struct verification *result, struct warnings *warnings)
{
    uint64_t missing = count_builds(result, BINARY_MISSING);
    if (count_builds(result, BINARY_WITHOUT_DEBUG_INFO))
        warnings_add(warnings, error_detail(error_new("some binaries lack the debug info that a profile needs"),
                                            "Supply it with 'hotfeed store add-binary'."));
    if (!result->damaged.count && !missing)
        return NULL;
    struct error *error =
        error_new("the store has %s unreadable object%s and %s missing binar%s", COUNTED(result->damaged.count),
                  text_of_count(missing).text, missing == 1 ? "y" : "ies");
    if (result->damaged.count)
        error_detail(error, "Restore a damaged object from a backup, or delete it.");
    return missing ? error_detail(error, "Supply binaries with 'hotfeed store add-binary'.") : error;
}
