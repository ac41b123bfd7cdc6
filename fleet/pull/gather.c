#include "fleet/pull/gather.h"

#include "base/parallel.h"
#include "base/text.h"
#include "fleet/pull/no_match.h"
#include "fleet/pull/split_stacks.h"
#include "fleet/store/build_times.h"
#include "fleet/store/clocks.h"
#include "fleet/store/cover.h"
#include "fleet/store/keys.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

enum {
    MOST_DAMAGE_SHOWN = 10,
    MOST_HOSTS_NAMED = 20,
    /* The weight of the newest windows under a half-life. Whole numbers keep the sum exact. */
    FULL_WEIGHT = 256,
    WEIGHT_STEP = 16, /* by which that is divided if the sum overflows */
    /* A share is read again if a compaction disturbs it, so it must not be long. */
    MOST_BYTES_IN_SHARE = 256 << 20,
};

struct gatherer {
    struct store *store;
    const struct query *query;
    struct counts_sum_options keeps;
    uint64_t full_weight, newest_middle; /* 0 for equal weights */
    struct partition *partitions;
    u64_vector share_ends;
    VECTOR(struct spill) spills; /* one for each worker */

    pthread_mutex_t lock; /* for the rest */
    struct counts counts, sliced;
    struct intake intake;
};

/* Neighbouring partitions, which one thread adds up by itself. */
struct share {
    const struct gatherer *gatherer;
    const struct partition *partition; /* that is being read */
    struct counts_sum_options keeps;
    struct counts_sum *sum;
    struct counts split, sliced; /* the call stacks and slices, if the query splits them */
    struct intake intake;
    bool was_restarted;
};

static void intake_deinit(struct intake *intake)
{
    MAP_DEINIT(&intake->weights);
    MAP_DEINIT(&intake->hosts);
    interner_deinit(&intake->hosts_ahead);
    interner_deinit(&intake->hosts_behind);
    sightings_deinit(&intake->sightings);
    MAP_DEINIT(&intake->debuts);
    string_vector_deinit(&intake->damaged);
    warnings_deinit(&intake->damage);
    *intake = (struct intake){0};
}

static void add_class(struct intake *intake, struct weight_class more)
{
    struct weight_class *class = MAP_PUT(&intake->weights, more.weight, 0);
    class->start = class->end ? MIN_OF(class->start, more.start) : more.start;
    class->end = MAX_OF(class->end, more.end);
    add_to_count(&class->windows, more.windows);
    intake->start = intake->end ? MIN_OF(intake->start, more.start) : more.start;
    intake->end = MAX_OF(intake->end, more.end);
}

static void intake_absorb(struct intake *intake, struct intake *other)
{
    for (size_t fate = 0; fate < WINDOW_FATE_COUNT; fate++)
        add_to_count(&intake->windows[fate], other->windows[fate]);
    intake->newest_middle = MAX_OF(intake->newest_middle, other->newest_middle);
    VECTOR_EACH(class, &other->weights)
        add_class(intake, *class);
    VECTOR_EACH(host, &other->hosts)
        MAP_PUT(&intake->hosts, host->key, 0);
    VECTOR_EACH(host, &other->hosts_ahead.entries)
        interner_string(&intake->hosts_ahead, host->bytes);
    VECTOR_EACH(host, &other->hosts_behind.entries)
        interner_string(&intake->hosts_behind, host->bytes);
    sightings_absorb(&intake->sightings, &other->sightings);
    VECTOR_APPEND(&intake->damaged, &other->damaged);
    VECTOR_APPEND(&intake->damage.list, &other->damage.list);
    other->damaged.count = other->damage.list.count = 0;
}

static struct error *note_damage(void *context, const char *key, struct error *error)
{
    struct share *share = context;
    if (share->gatherer->query->strict)
        return error_detail(error, "Leave out --strict to use the rest. 'hotfeed store verify' lists all damage.");
    string_vector *keys = &share->intake.damaged;
    if (keys->count && strcmp(*VECTOR_LAST(keys), key) == 0) {
        error_destroy(error);
        return NULL;
    }
    VECTOR_PUSH(keys, string_copy(key));
    VECTOR_PUSH(&share->intake.damage.list, error);
    return NULL;
}

static uint64_t weight_of(const struct gatherer *gatherer, uint64_t middle)
{
    if (!gatherer->full_weight)
        return 1;
    uint64_t age = gatherer->newest_middle - MIN_OF(middle, gatherer->newest_middle);
    return (uint64_t)round((double)gatherer->full_weight * exp2(-(double)age / 1e9 / gatherer->query->half_life));
}

static struct error *judge_builds(const struct query *query, const struct counts_file *file,
                                  const struct counts_entry *entry, enum window_fate *fate, struct error **damage)
{
    CLEANUP(counts_deinit) struct counts totals = {0};
    struct counts_sum *sum = counts_sum_create(&(struct counts_sum_options){.totals_only = true});
    *damage = counts_sum_add(sum, file, entry, 1);
    counts_sum_finish(sum, &totals);
    counts_sum_destroy(sum);
    TRY(*damage ? NULL : query_keep_builds(query, &totals));
    *fate = totals.tallies.count ? WINDOW_TAKEN : WINDOW_OTHER_BUILD;
    return NULL;
}

static void note_sightings(struct share *share, const struct counts_entry *entry, const char *host, bool is_confirmed)
{
    const struct module *module;
    for (size_t i = 0; (module = counts_sum_sampled_module(share->sum, i)); i++) {
        if (module->kind != MODULE_FILE || !module->build_id.size)
            continue;
        struct time_range seen = build_times_find(entry, &module->build_id);
        sightings_add(&share->intake.sightings, &module->build_id,
                      (struct sighting){seen.since / HOUR_NS * HOUR_NS, host, seen.since, seen.until}, is_confirmed);
    }
}

static struct error *add_entry(struct share *share, const struct counts_file *file, const struct counts_entry *entry)
{
    const struct query *query = share->gatherer->query;
    struct intake *intake = &share->intake;
    struct error *damage = NULL;
    enum window_fate fate;
    TRY(query_judge_entry(query, entry, &fate));
    if (fate == WINDOW_TAKEN && query_chooses_builds(query))
        TRY(judge_builds(query, file, entry, &fate, &damage));
    const char *host = key_label(&entry->labels, "host");
    uint64_t stored = query->takes_any_clock ? UINT64_MAX : partition_stored_time(share->partition, file->name);
    enum clock_verdict clock = query->takes_any_clock ? CLOCK_WAS_RIGHT : clock_judge(entry, stored);
    if (fate == WINDOW_TAKEN && clock != CLOCK_WAS_RIGHT) {
        fate = clock == CLOCK_WAS_AHEAD ? WINDOW_AHEAD : WINDOW_BEHIND;
        interner_string(clock == CLOCK_WAS_AHEAD ? &intake->hosts_ahead : &intake->hosts_behind, host);
    }
    /* A clock that is only a little ahead gains no weight by it either. */
    uint64_t middle = MIN_OF(entry_middle(entry), stored), weight = weight_of(share->gatherer, middle);
    if (fate == WINDOW_TAKEN && !weight)
        fate = WINDOW_TOO_OLD;
    if (fate == WINDOW_TAKEN && query->split_labels)
        damage = split_stacks_add(&share->split, &share->sliced, file, entry, query);
    if (fate == WINDOW_TAKEN && !damage)
        damage = counts_sum_add(share->sum, file, entry, weight);
    if (damage)
        return note_damage(share, file->name, damage);
    add_to_count(&intake->windows[fate], entry->windows);
    if (fate != WINDOW_TAKEN)
        return NULL;
    note_sightings(share, entry, host, clock_is_confirmed(entry->end, stored));
    MAP_PUT(&intake->hosts, hash_bytes(host, strlen(host)), 0);
    add_class(intake, (struct weight_class){weight, 0, entry->windows, entry->start, entry->end});
    intake->newest_middle = MAX_OF(intake->newest_middle, middle);
    return NULL;
}

static struct error *add_object(void *share, const struct loaded_object *object)
{
    VECTOR_EACH(entry, &object->file.entries) {
        TRY(add_entry(share, &object->file, entry));
        object_release_entry(object, entry);
    }
    return NULL;
}

static void start_afresh(void *context)
{
    struct share *share = context;
    counts_sum_destroy(share->sum);
    share->sum = counts_sum_create(&share->keeps);
    counts_deinit(&share->split);
    counts_deinit(&share->sliced);
    intake_deinit(&share->intake);
    share->was_restarted = true;
}

/* Goes round the partitions until each has been read since the last restart. */
static struct error *read_share(struct share *share, struct partition *first, size_t count)
{
    struct partition_reader reader = {share, add_object, note_damage, start_afresh, share->gatherer->query->scratch};
    for (size_t turn = 0, done = 0; done < count; turn++) {
        struct partition *partition = &first[turn % count];
        if (turn / count > PARTITION_MOST_ATTEMPTS)
            return partition_keeps_changing(partition);
        share->was_restarted = false;
        share->partition = partition;
        TRY(partition_read(share->gatherer->store, partition, &reader));
        done = share->was_restarted ? 1 : done + 1;
    }
    return NULL;
}

/* A binary keeps the path under which it is first seen, which must not depend on which thread was faster. */
static void prefer_least_paths(struct counts *counts, const struct counts *other)
{
    VECTOR_EACH(module, &counts->modules)
        VECTOR_EACH(same, &other->modules)
            if ((*module)->kind == MODULE_FILE && build_id_matches(&(*module)->build_id, &(*same)->build_id) &&
                strcmp((*same)->path, (*module)->path) < 0)
                (*module)->path = arena_string(&counts->arena, (*same)->path);
}

static struct error *add_share(void *context, size_t index, size_t worker)
{
    struct gatherer *gatherer = context;
    struct share share = {.gatherer = gatherer, .keeps = gatherer->keeps};
    share.keeps.spill = gatherer->query->scratch ? &gatherer->spills.items[worker] : NULL;
    share.sum = counts_sum_create(&share.keeps);
    size_t first = index ? gatherer->share_ends.items[index - 1] : 0;
    struct error *error = read_share(&share, gatherer->partitions + first, gatherer->share_ends.items[index] - first);
    struct counts counts = {0};
    counts_sum_finish(share.sum, &counts);
    counts_sum_destroy(share.sum);
    if (gatherer->query->split_labels)
        counts_absorb(&counts, &share.split);
    pthread_mutex_lock(&gatherer->lock);
    prefer_least_paths(&gatherer->counts, &counts);
    counts_absorb(&gatherer->counts, &counts);
    counts_absorb(&gatherer->sliced, &share.sliced);
    intake_absorb(&gatherer->intake, &share.intake);
    pthread_mutex_unlock(&gatherer->lock);
    intake_deinit(&share.intake);
    return error;
}

static uint64_t bytes_of(const struct partition *partition)
{
    uint64_t bytes = 0;
    VECTOR_EACH(object, &partition->windows)
        add_to_count(&bytes, object->size);
    VECTOR_EACH(object, &partition->packs)
        add_to_count(&bytes, object->size);
    return bytes;
}

static void forget(struct gatherer *gatherer)
{
    counts_deinit(&gatherer->counts);
    counts_deinit(&gatherer->sliced);
    intake_deinit(&gatherer->intake);
    VECTOR_DEINIT(&gatherer->share_ends);
    VECTOR_EACH(spill, &gatherer->spills)
        spill_deinit(spill);
    VECTOR_DEINIT(&gatherer->spills);
}

/* Replaces what was gathered before. */
static struct error *add_partitions(struct gatherer *gatherer, struct partition *first, size_t count)
{
    forget(gatherer);
    gatherer->partitions = first;
    for (size_t i = 0; i < parallel_workers(gatherer->query->jobs); i++)
        VECTOR_PUSH(&gatherer->spills, (struct spill){.folder = gatherer->query->scratch});
    uint64_t total = 0, bytes = 0;
    for (size_t i = 0; i < count; i++)
        add_to_count(&total, bytes_of(&first[i]));
    uint64_t enough = MIN_OF(total / parallel_workers(gatherer->query->jobs), MOST_BYTES_IN_SHARE);
    for (size_t i = 0; i < count; i++) {
        add_to_count(&bytes, bytes_of(&first[i]));
        if (i + 1 == count || add_saturating(bytes, bytes_of(&first[i + 1]) / 2) >= enough) {
            VECTOR_PUSH(&gatherer->share_ends, i + 1);
            bytes = 0;
        }
    }
    return parallel_for(gatherer->share_ends.count, gatherer->query->jobs, add_share, gatherer);
}

static int newest_first(const void *left, const void *right)
{
    const struct partition *a = left, *b = right;
    ORDER_BY(b->hour, a->hour);
    return a->lane != b->lane ? compare_u64(a->lane, b->lane) : strcmp(a->service, b->service);
}

/* Ages count from the newest window taken, and not from now, so that a service that has stopped still has a profile. */
static struct error *find_newest(struct gatherer *gatherer, partitions *all)
{
    for (size_t first = 0, end = 0; first < all->count && !gatherer->newest_middle; first = end) {
        while (end < all->count && all->items[end].hour == all->items[first].hour)
            end++;
        TRY(add_partitions(gatherer, all->items + first, end - first));
        gatherer->newest_middle = gatherer->intake.newest_middle;
    }
    return NULL;
}

static bool has_overflowed(const struct counts *counts)
{
    VECTOR_EACH(series, &counts->series)
        if ((*series)->cpu_time == UINT64_MAX || (*series)->period_sum == UINT64_MAX)
            return true;
    return false;
}

static struct error *add_all(struct gatherer *gatherer, const struct counts_sum_options *keeps,
                             struct warnings *warnings)
{
    CLEANUP(partitions_deinit) partitions all = {0};
    TRY(query_partitions(gatherer->query, gatherer->store, &all, warnings));
    VECTOR_SORT(&all, newest_first);
    if (gatherer->query->half_life > 0) {
        gatherer->keeps = (struct counts_sum_options){.totals_only = true};
        TRY(find_newest(gatherer, &all));
        gatherer->full_weight = FULL_WEIGHT;
    }
    gatherer->keeps = *keeps;
    gatherer->keeps.forgets_pids = true;
    gatherer->keeps.keeps_call_stacks &= !gatherer->query->split_labels;
    gatherer->keeps.shelves_places = true;
    TRY(add_partitions(gatherer, all.items, all.count));
    if (gatherer->full_weight && has_overflowed(&gatherer->counts)) {
        gatherer->full_weight /= WEIGHT_STEP;
        TRY(add_partitions(gatherer, all.items, all.count));
    }
    if (has_overflowed(&gatherer->counts))
        warnings_add(warnings,
                     error_detail(error_new("the sum of CPU time passes 64 bits, so sources may not mix fairly"),
                                  "Take fewer hosts or a shorter time."));
    return query_chooses_builds(gatherer->query) ? query_keep_builds(gatherer->query, &gatherer->counts) : NULL;
}

static struct error *gather_windows(struct store *store, const struct query *query,
                                    const struct counts_sum_options *keeps, struct gathering *gathering,
                                    struct warnings *warnings)
{
    struct gatherer gatherer = {.store = store, .query = query, .lock = PTHREAD_MUTEX_INITIALIZER};
    struct error *error = add_all(&gatherer, keeps, warnings);
    struct intake *intake = &gathering->intake;
    intake_absorb(intake, &gatherer.intake);
    MAP_SORT(&intake->weights);
    sightings_settle(&intake->sightings, &intake->debuts, warnings);
    VECTOR_SORT(&intake->damaged, text_compare_at);
    if (!error && intake->windows[WINDOW_TAKEN]) {
        CLEANUP(counts_file_deinit) struct counts_file file = {0};
        struct counts_entry entry = {
            .start = intake->start, .end = intake->end, .windows = intake->windows[WINDOW_TAKEN]};
        counts_file_add(&file, &entry, &gatherer.counts);
        counts_file_write(&file, &gathering->bytes);
        counts_absorb(&gathering->sliced, &gatherer.sliced);
    }
    forget(&gatherer);
    return error;
}

uint64_t intake_typical_weight(const struct intake *intake)
{
    uint64_t sum = 0, squares = 0;
    VECTOR_EACH(class, &intake->weights) {
        uint64_t weighted = multiply_saturating(class->windows, class->weight);
        add_to_count(&sum, weighted);
        add_to_count(&squares, multiply_saturating(weighted, class->weight));
    }
    return sum ? squares / sum : 1;
}

void gathering_deinit(struct gathering *gathering)
{
    intake_deinit(&gathering->intake);
    buffer_deinit(&gathering->bytes);
    counts_deinit(&gathering->sliced);
}

static int compare_messages(const void *a, const void *b)
{
    return strcmp((*(struct error *const *)a)->message, (*(struct error *const *)b)->message);
}

static void warn_of_damage(struct warnings *damage, struct warnings *warnings)
{
    VECTOR_SORT(&damage->list, compare_messages);
    VECTOR_EACH(error, &damage->list)
        warnings_add(error - damage->list.items < MOST_DAMAGE_SHOWN ? warnings : NULL,
                     error_context(*error, "skipped an object"));
    if (damage->list.count > MOST_DAMAGE_SHOWN)
        warnings_add(warnings, error_detail(error_new("skipped %s more",
                                                      text_of_count(damage->list.count - MOST_DAMAGE_SHOWN).text),
                                            "'hotfeed store verify' lists them."));
    damage->list.count = 0;
}

static void warn_of_clocks(const struct interner *names, enum clock_verdict verdict, struct warnings *warnings)
{
    AUTO_VECTOR string_list hosts = {0};
    VECTOR_EACH(host, &names->entries)
        VECTOR_PUSH(&hosts, (const char *)host->bytes);
    VECTOR_SORT(&hosts, text_compare_at);
    for (size_t i = 0; i < MIN_OF(hosts.count, MOST_HOSTS_NAMED); i++)
        warnings_add(warnings,
                     error_detail(clock_explain(hosts.items[i], verdict),
                                  "Its windows are left out. If the store's clock is the wrong one, take them with "
                                  "--until 2200-01-01."));
    if (hosts.count > MOST_HOSTS_NAMED)
        warnings_add(warnings, error_detail(error_new("so were the clocks of %s more hosts",
                                                      text_of_count(hosts.count - MOST_HOSTS_NAMED).text),
                                            "'hotfeed store ls' names them."));
}

struct error *gather(struct store *store, const struct query *query, const struct counts_sum_options *keeps,
                     struct gathering *gathering, struct warnings *warnings)
{
    struct error *error = gather_windows(store, query, keeps, gathering, warnings);
    warn_of_damage(&gathering->intake.damage, warnings);
    warn_of_clocks(&gathering->intake.hosts_ahead, CLOCK_WAS_AHEAD, warnings);
    warn_of_clocks(&gathering->intake.hosts_behind, CLOCK_WAS_BEHIND, warnings);
    TRY(error);
    return gathering->bytes.count ? NULL : no_match_explain(store, query);
}
