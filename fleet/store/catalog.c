/* Finds services and partitions. */
#include "fleet/store/catalog.h"

#include "base/text.h"
#include "fleet/store/keys.h"

#include <string.h>

/* Windows come first: one that is gone from their listing is then in a pack that the second listing shows. */
static const char *const PREFIXES[] = {WINDOWS_PREFIX, PACKS_PREFIX};

/* The folders of windows and of packs, sorted and once each. */
static struct error *list_folders(struct store *store, const char *service, string_vector *folders)
{
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        AUTO_FREE char *prefix = service ? key_of_service(PREFIXES[i], service) : string_copy(PREFIXES[i]);
        TRY(store_list_folders(store, prefix, folders));
    }
    return NULL;
}

struct error *catalog_services(struct store *store, string_vector *services)
{
    CLEANUP(string_vector_deinit) string_vector folders = {0};
    TRY(list_folders(store, NULL, &folders));
    char service[SERVICE_MOST_BYTES + 1];
    VECTOR_EACH(folder, &folders)
        if (key_parse_service(*folder, service))
            VECTOR_PUSH(services, string_copy(service));
    VECTOR_SORT(services, text_compare_at);
    return NULL;
}

struct error *catalog_chosen_services(struct store *store, const char *name, string_vector *services)
{
    if (!name)
        return catalog_services(store, services);
    CLEANUP(string_vector_deinit) string_vector days = {0};
    TRY(list_folders(store, name, &days));
    if (!days.count)
        return error_detail(error_new("the store has no service named '%s'", name), "'hotfeed store ls' lists them.");
    VECTOR_PUSH(services, string_copy(name));
    return NULL;
}

/* A window may reach into the hour after the one in which it began. */
static bool may_overlap(struct time_range range, uint64_t start, uint64_t length)
{
    return add_saturating(start, length + HOUR_NS) > range.since && (!range.until || start <= range.until);
}

struct day_listing {
    const char *service;
    struct time_range range;
    struct warnings *warnings;
    struct partition lanes[24][16];
};

static void sort_in(struct day_listing *day, struct stored_object *object)
{
    struct key_parts parts;
    if (!key_parse(object->key, &parts)) {
        warnings_add(
            day->warnings,
            error_detail(error_new("ignored files among the windows of %s that are not hotfeed's", day->service),
                         "'hotfeed store verify' lists them."));
        return;
    }
    if (!may_overlap(day->range, parts.hour, HOUR_NS))
        return;
    struct partition *partition = &day->lanes[parts.hour % DAY_NS / HOUR_NS][parts.lane];
    if (!partition->service)
        *partition = (struct partition){.service = string_copy(day->service), .hour = parts.hour, .lane = parts.lane};
    stored_objects *list = parts.is_pack ? &partition->packs : &partition->windows;
    VECTOR_PUSH(list, *object);
    object->key = NULL;
}

static struct error *list_day(struct store *store, struct day_listing *day, const char *folder, partitions *found)
{
    CLEANUP(stored_objects_deinit) stored_objects objects = {0};
    for (size_t i = 0; i < COUNT_OF(PREFIXES); i++) {
        AUTO_FREE char *service = key_of_service(PREFIXES[i], day->service);
        AUTO_FREE char *prefix = string_format("%s%s/", service, folder);
        TRY(store_list(store, prefix, &objects));
    }
    memset(day->lanes, 0, sizeof day->lanes);
    VECTOR_EACH(object, &objects)
        sort_in(day, object);
    for (size_t hour = 0; hour < COUNT_OF(day->lanes); hour++)
        for (size_t lane = 0; lane < COUNT_OF(day->lanes[0]); lane++)
            if (day->lanes[hour][lane].service)
                VECTOR_PUSH(found, day->lanes[hour][lane]);
    return NULL;
}

struct error *catalog_partitions(struct store *store, const char *service, struct time_range range, partitions *found,
                                 struct warnings *warnings)
{
    CLEANUP(string_vector_deinit) string_vector folders = {0};
    TRY(list_folders(store, service, &folders));
    struct day_listing day = {.service = service, .range = range, .warnings = warnings};
    uint64_t start;
    VECTOR_EACH(folder, &folders)
        if (key_parse_day(*folder, &start) && may_overlap(range, start, DAY_NS))
            TRY(list_day(store, &day, *folder, found));
    return NULL;
}

static struct error *list_again(struct store *store, const struct partition *partition, const char *kind,
                                stored_objects *list)
{
    AUTO_FREE char *prefix = key_of_partition(kind, partition->service, partition->hour, partition->lane);
    CLEANUP(stored_objects_deinit) stored_objects objects = {0};
    TRY(store_list(store, prefix, &objects));
    stored_objects_deinit(list);
    struct key_parts parts;
    VECTOR_EACH(object, &objects) {
        if (!key_parse(object->key, &parts))
            continue;
        VECTOR_PUSH(list, *object);
        object->key = NULL;
    }
    return NULL;
}

struct error *partition_list_packs(struct store *store, struct partition *partition)
{
    return list_again(store, partition, PACKS_PREFIX, &partition->packs);
}

struct error *partition_list(struct store *store, struct partition *partition)
{
    TRY(list_again(store, partition, WINDOWS_PREFIX, &partition->windows));
    return partition_list_packs(store, partition);
}

void partitions_deinit(partitions *all)
{
    VECTOR_EACH(partition, all) {
        free(partition->service);
        stored_objects_deinit(&partition->windows);
        stored_objects_deinit(&partition->packs);
    }
    VECTOR_DEINIT(all);
}
