#include "fleet/upkeep/compact.h"

#include "base/md5.h"
#include "base/parallel.h"
#include "fleet/store/clocks.h"
#include "fleet/store/cover.h"
#include "fleet/store/keys.h"
#include "fleet/store/scratch_file.h"
#include "fleet/upkeep/compact_pack.h"

#include <stdatomic.h>
#include <string.h>

enum {
    MOST_FAILURES = 8 /* after so many the store itself is at fault, and each further try would wait for it */
};

/* The work on one partition. */
struct task {
    struct store *store;
    const struct compact_options *options;
    struct partition *partition;
    struct compact_totals totals;
    struct warnings warnings;
    struct error *error;
};

/* One try at a partition. */
struct attempt {
    struct cover cover;
    struct pack_builder builder;
    char *earlier_key;      /* a copy of the cover's, which a new listing would take away */
    char *pack_key;         /* of the pack that is to stay, or NULL */
    const window_ids *held; /* by that pack */
};

static void attempt_deinit(struct attempt *attempt)
{
    pack_builder_deinit(&attempt->builder);
    cover_deinit(&attempt->cover);
    free(attempt->earlier_key);
    free(attempt->pack_key);
}

static struct key_parts parts_of(const char *key)
{
    struct key_parts parts;
    key_parse(key, &parts);
    return parts;
}

static struct load_options loading(const struct task *task)
{
    return (struct load_options){.checks_key = true, .scratch = task->options->scratch};
}

/* A pack is stored later than its windows, and so would hide that one was dated ahead, once that date has come. */
static bool is_due(const struct task *task, const char *key)
{
    uint64_t start = parts_of(key).start;
    bool still_shows = clock_was_ahead(start, task->options->now);
    return start < task->options->merge_before &&
           (still_shows || !clock_was_ahead(start, partition_stored_time(task->partition, key)));
}

static bool has_work(const struct task *task)
{
    VECTOR_EACH(window, &task->partition->windows)
        if (is_due(task, window->key))
            return true;
    return task->partition->packs.count > 1;
}

static void leave_damaged(struct task *task, struct error *damage, const char *consequence)
{
    size_t known = task->warnings.list.count;
    warnings_add(&task->warnings, error_detail(damage, "%s", consequence));
    task->totals.objects_damaged += task->warnings.list.count - known;
}

static const char LEFT_ALONE[] = "The other objects of that hour and lane stay as they are until this is mended.";

/* Clears `may_go_on` if the new pack could not replace the others. */
static struct error *add_windows(struct task *task, struct attempt *attempt, bool *may_go_on)
{
    CLEANUP(loaded_object_deinit) struct loaded_object object = {0};
    uint32_t writer = 0;
    VECTOR_EACH(window, &attempt->cover.windows) {
        if (!window->is_in_other_pack && !is_due(task, window->key))
            continue;
        struct error *damage;
        TRY(object_load(task->store, window->key, loading(task), &object, &damage));
        if (!damage)
            damage = object_check_entries(&object, NULL);
        if (damage) {
            *may_go_on &= !window->is_in_other_pack;
            leave_damaged(task, damage, window->is_in_other_pack ? LEFT_ALONE : "It was neither merged nor deleted.");
            continue;
        }
        /* Keys sort by writer, and two writers differ in their labels. */
        struct key_parts parts = parts_of(window->key);
        if (parts.writer != writer)
            TRY(pack_builder_flush(&attempt->builder));
        writer = parts.writer;
        TRY(pack_builder_add(&attempt->builder, &object.file, parts.id));
    }
    return NULL;
}

static struct error *write_pack(struct task *task, struct attempt *attempt)
{
    AUTO_CLOSE int descriptor = -1;
    TRY(scratch_file_create(task->options->scratch, &descriptor));
    TRY(pack_builder_finish(&attempt->builder, descriptor));
    attempt->held = &attempt->builder.index.merged;
    struct key_parts parts = parts_of(attempt->cover.windows.items[0].key);
    parts.is_pack = true;
    parts.windows = attempt->held->count;
    TRY(object_id_of_file(descriptor, &parts.id));
    attempt->pack_key = key_format(&parts);

    /* Its sources are about to go, so a pack that cannot be read back must not be written. */
    CLEANUP(loaded_object_deinit) struct loaded_object again = {0};
    struct error *damage;
    TRY(object_map(descriptor, attempt->pack_key, &again, &damage));
    TRY(damage);
    TRY(object_check_entries(&again, NULL));
    TRY(store_put_file(task->store, attempt->pack_key, descriptor));
    task->totals.packs_written++;
    task->totals.windows_merged += attempt->held->count - attempt->cover.pack.file.merged.count;
    return NULL;
}

/* Leaves `pack_key` NULL if nothing can be done. */
static struct error *make_pack(struct task *task, struct attempt *attempt)
{
    struct cover *cover = &attempt->cover;
    TRY(cover_find(task->store, task->partition, loading(task), cover));
    VECTOR_EACH(damage, &cover->damaged) {
        leave_damaged(task, damage->error, LEFT_ALONE);
        damage->error = NULL;
    }
    if (cover->unreachable)
        leave_damaged(task, cover_explain_unreachable(cover), LEFT_ALONE);
    /* What an unreadable pack holds is unknown, so a new one might overlap with it. */
    bool may_go_on = !cover->damaged.count && !cover->unreachable;
    attempt->earlier_key = string_copy(cover->pack_key ? cover->pack_key : "");
    attempt->builder.earlier = &cover->pack;
    attempt->builder.scratch = task->options->scratch;
    if (may_go_on)
        TRY(add_windows(task, attempt, &may_go_on));
    if (may_go_on && attempt->builder.index.merged.count)
        return write_pack(task, attempt);
    if (may_go_on && cover->pack_key) {
        attempt->pack_key = string_copy(cover->pack_key);
        attempt->held = &cover->pack.file.merged;
    }
    return NULL;
}

/*
 * Whether the pack is listed, and holds all that the other listed packs do. Of two compactions that write at once, at
 * least one sees the other's pack here. Between packs of the same windows the later key wins, lest each delete the
 * other.
 */
static struct error *check_replaces_all(struct task *task, const struct attempt *attempt, bool *replaces_all)
{
    const stored_objects *packs = &task->partition->packs;
    TRY(partition_list_packs(task->store, task->partition));
    *replaces_all = packs->count && strcmp(VECTOR_LAST(packs)->key, attempt->pack_key) == 0;
    CLEANUP(loaded_object_deinit) struct loaded_object other = {0};
    for (size_t i = 0; *replaces_all && i + 1 < packs->count; i++) {
        if (strcmp(packs->items[i].key, attempt->earlier_key) == 0)
            continue;
        struct error *damage;
        TRY(object_load(task->store, packs->items[i].key, loading(task), &other, &damage));
        *replaces_all = !damage;
        error_destroy(damage);
        VECTOR_EACH(id, &other.file.merged)
            *replaces_all &= window_ids_hold(attempt->held, id);
    }
    return NULL;
}

/* Windows go first: a second pack that is left over makes the next compaction look at the partition again. */
static struct error *delete_replaced(struct task *task, const struct attempt *attempt)
{
    VECTOR_EACH(window, &task->partition->windows) {
        struct window_id id = parts_of(window->key).id;
        if (!window_ids_hold(attempt->held, &id))
            continue;
        TRY(store_delete(task->store, window->key));
        task->totals.objects_replaced++;
    }
    for (size_t i = 0; i + 1 < task->partition->packs.count; i++) {
        TRY(store_delete(task->store, task->partition->packs.items[i].key));
        task->totals.objects_replaced++;
    }
    return NULL;
}

static struct error *try_to_compact(struct task *task, bool *is_done)
{
    CLEANUP(attempt_deinit) struct attempt attempt = {0};
    TRY(make_pack(task, &attempt));
    *is_done = !attempt.pack_key;
    if (*is_done)
        return NULL;
    bool replaces_all;
    TRY(check_replaces_all(task, &attempt, &replaces_all));
    *is_done = replaces_all;
    return replaces_all ? delete_replaced(task, &attempt) : NULL;
}

static struct error *compact_partition(struct task *task)
{
    for (int round = 0; round < PARTITION_MOST_ATTEMPTS; round++) {
        bool is_done = !has_work(task);
        struct error *error = is_done ? NULL : try_to_compact(task, &is_done);
        if (!error_take_if_gone(error) && (error || is_done))
            return error;
        TRY(partition_list(task->store, task->partition));
    }
    return partition_keeps_changing(task->partition);
}

static struct error *expire(struct task *task, const stored_objects *objects)
{
    VECTOR_EACH(object, objects) {
        TRY(store_delete(task->store, object->key));
        task->totals.objects_expired++;
    }
    return NULL;
}

static struct error *run_task(struct task *task)
{
    if (add_saturating(task->partition->hour, HOUR_NS) > task->options->expire_before)
        return compact_partition(task);
    TRY(expire(task, &task->partition->windows));
    return expire(task, &task->partition->packs);
}

struct compaction {
    VECTOR(struct task) tasks;
    atomic_uint failures;
    struct error *first_error;
};

static struct error *run_numbered_task(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct compaction *compaction = context;
    struct task *task = &compaction->tasks.items[index];
    if (compaction->failures < MOST_FAILURES)
        task->error = run_task(task);
    if (task->error)
        compaction->failures++;
    return NULL;
}

static void take_results(struct compaction *compaction, struct compact_totals *totals, struct warnings *warnings)
{
    VECTOR_EACH(task, &compaction->tasks) {
        totals->windows_merged += task->totals.windows_merged;
        totals->packs_written += task->totals.packs_written;
        totals->objects_replaced += task->totals.objects_replaced;
        totals->objects_expired += task->totals.objects_expired;
        totals->objects_damaged += task->totals.objects_damaged;
        totals->partitions_failed += task->error != NULL;
        warnings_absorb(warnings, &task->warnings);
        if (!compaction->first_error)
            compaction->first_error = task->error;
        else if (task->error)
            warnings_add(warnings, task->error);
    }
    VECTOR_DEINIT(&compaction->tasks);
}

static bool is_in_shard(const struct partition *partition, const struct compact_options *options)
{
    AUTO_FREE char *folder = key_of_partition("", partition->service, partition->hour, partition->lane);
    return md5_low_64(folder, strlen(folder)) % options->shards == options->shard;
}

struct error *compact_store(struct store *store, const struct compact_options *options, struct compact_totals *totals,
                            struct warnings *warnings)
{
    CLEANUP(string_vector_deinit) string_vector services = {0};
    TRY(catalog_chosen_services(store, options->service, &services));
    struct compaction compaction = {0};
    struct error *error = NULL;
    for (size_t i = 0; !error && compaction.failures < MOST_FAILURES && i < services.count; i++) {
        CLEANUP(partitions_deinit) partitions found = {0};
        error = catalog_partitions(store, services.items[i], (struct time_range){0}, &found, warnings);
        if (!error && found.count && add_saturating(found.items[0].hour, HOUR_NS) <= options->expire_before)
            error = clock_check_own(store, &found, options->now);
        VECTOR_EACH(partition, &found)
            if (is_in_shard(partition, options))
                VECTOR_PUSH(&compaction.tasks,
                            (struct task){.store = store, .options = options, .partition = partition});
        if (!error)
            error = parallel_for(compaction.tasks.count, options->jobs, run_numbered_task, &compaction);
        take_results(&compaction, totals, warnings);
    }
    if (error && compaction.first_error)
        warnings_add(warnings, compaction.first_error);
    return error_detail(error ? error : compaction.first_error,
                        "Nothing is lost. The next compaction goes on from here.");
}
