#include "fleet/upkeep/survey.h"

#include "base/parallel.h"
#include "convert/select/ranking.h"
#include "counts/scale/scale.h"
#include "fleet/store/build_times.h"
#include "fleet/store/clock_watch.h"
#include "fleet/store/clocks.h"
#include "fleet/store/companions.h"
#include "fleet/store/cover.h"
#include "fleet/store/keys.h"

#include <errno.h>
#include <string.h>

/* Windows do not meet exactly, and an agent takes a moment to restart. */
#define SHORTEST_GAP_NS (60 * SECOND_NS)

static void join_periods(struct survey_service *service)
{
    VECTOR_SORT_BY_KEY(&service->periods);
    size_t kept = 0;
    VECTOR_EACH(period, &service->periods) {
        if (kept && period->since < add_saturating(service->periods.items[kept - 1].until, SHORTEST_GAP_NS))
            time_range_widen(&service->periods.items[kept - 1], *period);
        else
            service->periods.items[kept++] = *period;
    }
    service->periods.count = kept;
}

static void add_build(struct survey_service *service, struct survey_build build)
{
    VECTOR_EACH(known, &service->builds) {
        if (build.id.size || known->id.size ? !build_id_matches(&known->id, &build.id)
                                            : strcmp(known->path, build.path) != 0)
            continue;
        known->is_program |= build.is_program;
        add_to_count(&known->samples, build.samples);
        time_range_widen(&known->seen, build.seen);
        return;
    }
    build.path = interner_string(&service->texts, build.path);
    VECTOR_PUSH(&service->builds, build);
}

static void add_name(struct interner *names, const char *name)
{
    if (*name)
        interner_string(names, name);
}

void survey_add_entry(struct survey_service *service, const struct counts_entry *entry, const struct counts *counts)
{
    add_to_count(&service->samples, counts->samples);
    add_name(&service->hosts, key_label(&entry->labels, "host"));
    add_name(&service->sources, key_label(&entry->labels, "source"));
    VECTOR_PUSH(&service->periods, (struct time_range){entry->start, entry->end});
    VECTOR_EACH(tally, &counts->tallies) {
        const struct module *module = (*tally)->module;
        bool is_program = module == (*tally)->program;
        if (module->kind == MODULE_FILE && (is_program || !module_is_system_library(module)))
            add_build(service, (struct survey_build){.path = module->path,
                                                     .id = module->build_id,
                                                     .is_program = is_program,
                                                     .samples = (*tally)->samples,
                                                     .seen = build_times_find(entry, &module->build_id)});
    }
}

void survey_absorb(struct survey_service *service, struct survey_service *part)
{
    service->objects += part->objects;
    service->bytes += part->bytes;
    service->windows += part->windows;
    add_to_count(&service->samples, part->samples);
    VECTOR_EACH(host, &part->hosts.entries)
        add_name(&service->hosts, host->bytes);
    VECTOR_EACH(source, &part->sources.entries)
        add_name(&service->sources, source->bytes);
    VECTOR_EACH(build, &part->builds)
        add_build(service, *build);
    VECTOR_APPEND(&service->periods, &part->periods);
    join_periods(service);
    survey_service_deinit(part);
}

void survey_service_deinit(struct survey_service *service)
{
    interner_deinit(&service->hosts);
    interner_deinit(&service->sources);
    interner_deinit(&service->texts);
    VECTOR_DEINIT(&service->builds);
    VECTOR_DEINIT(&service->periods);
    *service = (struct survey_service){0};
}

struct verdict {
    struct survey_service *service;
    struct survey_build *build;
    struct error *lack;
    string_vector sound;
    const struct verdict *same; /* an earlier service's of this build, or NULL */
};

struct judging {
    struct store *store;
    const char *scratch;
    const struct complete_builds *known;
    VECTOR(struct verdict) verdicts;
};

/* A key does not tell whether the debug info continues in other files, or fits the code. */
static struct error *judge_build(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct judging *judging = context;
    struct verdict *verdict = &judging->verdicts.items[index];
    struct survey_build *build = verdict->build;
    if (verdict->same)
        return NULL;
    if (complete_builds_hold(judging->known, &build->id)) {
        build->binary = BINARY_WITH_DEBUG_INFO;
        return NULL;
    }
    CLEANUP(held_files_deinit) struct held_files held = {0};
    struct error *error = binaries_fetch(judging->store, &build->id, judging->scratch, &held, &verdict->sound);
    if (error && error->system_code != EBADMSG && error->system_code != ENOENT)
        return error;
    verdict->lack = held.list.count ? companions_lack(&held, &build->id, build->path) : error;
    if (held.list.count)
        build->binary = verdict->lack ? BINARY_WITHOUT_DEBUG_INFO : BINARY_WITH_DEBUG_INFO;
    if (build->binary == BINARY_WITH_DEBUG_INFO)
        complete_builds_add(judging->known, &build->id, &verdict->sound);
    return NULL;
}

static void find_shared_builds(struct judging *judging)
{
    AUTO_MAP number_map firsts = {0};
    VECTOR_EACH(verdict, &judging->verdicts) {
        const struct build_id *id = &verdict->build->id;
        struct map_number *first = MAP_PUT(&firsts, hash_bytes(id->bytes, id->size), 0);
        if (first->number)
            verdict->same = &judging->verdicts.items[first->number - 1];
        else
            first->number = (size_t)(verdict - judging->verdicts.items) + 1;
    }
}

struct error *survey_judge_builds(struct store *store, size_t jobs, const char *scratch,
                                  const struct complete_builds *known, struct survey *survey)
{
    struct judging judging = {.store = store, .scratch = scratch, .known = known};
    VECTOR_EACH(service, &survey->services)
        VECTOR_EACH(build, &service->builds)
            VECTOR_PUSH(&judging.verdicts, (struct verdict){.service = service, .build = build});
    find_shared_builds(&judging);
    struct error *error = parallel_for(judging.verdicts.count, jobs, judge_build, &judging);
    VECTOR_EACH(verdict, &judging.verdicts) {
        const struct verdict *found = verdict->same ? verdict->same : verdict;
        verdict->build->binary = found->build->binary;
        if (found->lack && found->lack->system_code != ENODATA)
            verdict->build->reason = interner_string(&verdict->service->texts, found->lack->message);
    }
    VECTOR_EACH(verdict, &judging.verdicts) {
        VECTOR_EACH(key, &verdict->sound)
            interner_string(&survey->sound_keys, *key);
        string_vector_deinit(&verdict->sound);
        error_destroy(verdict->lack);
    }
    VECTOR_DEINIT(&judging.verdicts);
    return error;
}

static int compare_builds(const void *a, const void *b)
{
    const struct survey_build *first = a, *second = b;
    int order = strcmp(first->path, second->path);
    if (!order)
        order = compare_u64(first->seen.since, second->seen.since);
    return order ? order : memcmp(first->id.bytes, second->id.bytes, MIN_OF(first->id.size, second->id.size));
}

void survey_add_service(struct survey *survey, const char *name, struct survey_service *service)
{
    service->name = interner_string(&service->texts, name);
    VECTOR_SORT(&service->builds, compare_builds);
    VECTOR_PUSH(&survey->services, *service);
    *service = (struct survey_service){0};
}

/* The reading of one partition. */
struct part {
    struct store *store;
    struct partition *partition;
    struct time_range range;
    const char *scratch;
    struct survey_service found;
    struct warnings warnings;
};

static struct error *note_damage(void *context, const char *key, struct error *error)
{
    (void)key;
    warnings_add(&((struct part *)context)->warnings, error_detail(error, "It is left out of the listing."));
    return NULL;
}

static struct error *add_object(void *context, const struct loaded_object *object)
{
    const struct counts_file *file = &object->file;
    struct part *part = context;
    struct counts_sum *sum = counts_sum_create(&(struct counts_sum_options){.totals_only = true});
    struct error *damage = NULL;
    CLEANUP(survey_service_deinit) struct survey_service found = {0};
    uint64_t stored = partition_stored_time(part->partition, file->name), listed = 0, left_out = 0;
    for (size_t i = 0; !damage && i < file->entries.count; i++) {
        const struct counts_entry *entry = &file->entries.items[i];
        if (entry->end < part->range.since)
            continue;
        enum clock_verdict clock = clock_judge(entry, stored);
        add_to_count(clock == CLOCK_WAS_RIGHT ? &listed : &left_out, MAX_OF(entry->windows, 1));
        if (clock != CLOCK_WAS_RIGHT) {
            warnings_add(&part->warnings, error_detail(clock_explain(key_label(&entry->labels, "host"), clock),
                                                       "Its windows are left out, here and by 'hotfeed pull'."));
            continue;
        }
        CLEANUP(counts_deinit) struct counts counts = {0};
        damage = counts_sum_add(sum, file, entry, 1);
        object_release_entry(object, entry);
        counts_sum_finish(sum, &counts);
        survey_add_entry(&found, entry, &counts);
    }
    /* Entries count a window once for each of its sets of labels. */
    if (listed)
        found.windows = MAX_OF(scale_count(share_of(listed, add_saturating(listed, left_out)), file->merged.count), 1);
    counts_sum_destroy(sum);
    if (damage)
        return note_damage(part, file->name, damage);
    survey_absorb(&part->found, &found);
    return NULL;
}

static void forget(void *context)
{
    struct part *part = context;
    survey_service_deinit(&part->found);
    warnings_deinit(&part->warnings);
}

static void count_objects(struct survey_service *found, const stored_objects *objects)
{
    found->objects += objects->count;
    VECTOR_EACH(object, objects)
        found->bytes += object->size;
}

static struct error *read_part(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct part *part = (struct part *)context + index;
    TRY(partition_read(part->store, part->partition,
                       &(struct partition_reader){part, add_object, note_damage, forget, part->scratch}));
    if (part->found.windows || part->warnings.list.count) {
        count_objects(&part->found, &part->partition->windows);
        count_objects(&part->found, &part->partition->packs);
    }
    return NULL;
}

static struct error *survey_one(struct store *store, const char *name, struct time_range range, size_t jobs,
                                const char *scratch, struct survey *survey, struct warnings *warnings)
{
    CLEANUP(partitions_deinit) partitions found = {0};
    TRY(catalog_partitions(store, name, range, &found, warnings));
    AUTO_FREE struct part *parts = memory_zeroed(found.count + 1, sizeof *parts);
    for (size_t i = 0; i < found.count; i++)
        parts[i] = (struct part){.store = store, .partition = &found.items[i], .range = range, .scratch = scratch};
    struct error *error = parallel_for(found.count, jobs, read_part, parts);
    CLEANUP(survey_service_deinit) struct survey_service service = {0};
    for (size_t i = 0; i < found.count; i++) {
        survey_absorb(&service, &parts[i].found);
        warnings_absorb(warnings, &parts[i].warnings);
    }
    if (service.objects)
        survey_add_service(survey, name, &service);
    return error;
}

struct error *survey_store(struct store *store, const char *service, struct time_range range, size_t jobs,
                           const char *scratch, const char *cache, struct survey *survey, struct warnings *warnings)
{
    CLEANUP(stored_objects_deinit) stored_objects objects = {0};
    struct complete_builds known = {cache, store, &objects, seconds_since_boot()};
    TRY(store_list(store, BINARIES_PREFIX, &objects));
    struct binary_key key;
    VECTOR_EACH(object, &objects)
        if (binary_key_parse(object->key, &key))
            VECTOR_PUSH(&survey->binaries, (struct survey_binary){key, object->size});
    CLEANUP(string_vector_deinit) string_vector names = {0};
    TRY(catalog_chosen_services(store, service, &names));
    VECTOR_EACH(name, &names)
        TRY(survey_one(store, *name, range, jobs, scratch, survey, warnings));
    return survey_judge_builds(store, jobs, scratch, &known, survey);
}

void survey_deinit(struct survey *survey)
{
    VECTOR_EACH(service, &survey->services)
        survey_service_deinit(service);
    VECTOR_DEINIT(&survey->services);
    VECTOR_DEINIT(&survey->binaries);
    interner_deinit(&survey->sound_keys);
}
