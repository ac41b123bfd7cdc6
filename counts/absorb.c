/* Adds counts to counts. This is the one place that decides which modules and series are the same. */
#include "base/buffer.h"
#include "base/interner.h"
#include "base/text.h"
#include "counts/counts.h"
#include "counts/shelf.h"

/* From a module or series of the absorbed counts to its equal. */
struct counterpart {
    uint64_t original, unused_key;
    const void *equal;
};
typedef MAP(struct counterpart) counterparts;

/* Whether an earlier recording had another file under this key. */
static bool is_taken(const struct counts *counts, const struct interner *identities, const struct buffer *key,
                     struct inode inode)
{
    size_t number = interner_find(identities, key->items, key->count);
    if (number >= counts->modules.count)
        return false;
    struct inode known = counts->modules.items[number]->inode;
    return known.number && inode.number && !inode_matches(known, inode);
}

static size_t number_module(const struct counts *counts, struct interner *identities, const struct module *module)
{
    CLEANUP(buffer_deinit) struct buffer key = {0};
    buffer_u8(&key, (uint8_t)module->kind);
    buffer_u8(&key, module->build_id.size != 0);
    if (module->build_id.size) {
        /* As perf.data may have stored it: cut, or padded with zeros. */
        size_t size = MIN_OF(module->build_id.size, BUILD_ID_PERF_BYTES);
        buffer_append(&key, module->build_id.bytes, size);
        buffer_zeros(&key, BUILD_ID_PERF_BYTES - size);
    }
    /* The kernel's places count from the symbol that its path names. */
    bool names_symbol = module->kind == MODULE_KERNEL && module->path[0] == '[';
    if (!module->build_id.size || names_symbol)
        buffer_text(&key, module->path);
    if (!module->build_id.size && (module->shares_path || is_taken(counts, identities, &key, module->inode)))
        buffer_append(&key, &module->inode, sizeof module->inode);
    size_t number = interner_add(identities, key.items, key.count);
    return number;
}

static void absorb_modules(struct counts *counts, const struct counts *other, counterparts *equals)
{
    CLEANUP(interner_deinit) struct interner identities = {0};
    VECTOR_EACH(module, &counts->modules)
        number_module(counts, &identities, *module);
    VECTOR_EACH(module, &other->modules) {
        size_t number = number_module(counts, &identities, *module);
        if (number == counts->modules.count) {
            struct module *copy = ARENA_NEW(&counts->arena, struct module);
            *copy = **module;
            copy->path = arena_string(&counts->arena, copy->path);
            VECTOR_PUSH(&counts->modules, copy);
        }
        if (!(*module)->build_id.size && !counts->modules.items[number]->inode.number &&
            !counts->modules.items[number]->shares_path)
            counts->modules.items[number]->inode = (*module)->inode;
        MAP_PUT(equals, (uintptr_t)*module, 0)->equal = counts->modules.items[number];
    }
}

static bool events_are_equal(const struct event *a, const struct event *b)
{
    return a->source == b->source && a->type == b->type && a->config == b->config && a->period == b->period &&
           a->frequency == b->frequency && a->branch_filter == b->branch_filter && a->is_member == b->is_member &&
           text_compare(a->name, b->name) == 0;
}

bool series_are_akin(const struct series *a, const struct series *b)
{
    return a == b ||
           (a->event.source == SOURCE_SOFTWARE && a->setup == b->setup && events_are_equal(&a->event, &b->event));
}

static void add_sums(struct series *series, const struct series *other)
{
    series->event.has_call_chains |= other->event.has_call_chains;
    add_to_count(&series->samples, other->samples);
    add_to_count(&series->branch_entries, other->branch_entries);
    add_to_count(&series->period_sum, other->period_sum);
    add_to_count(&series->cpu_time, other->cpu_time);
}

struct series counts_whole_series(const struct counts *counts, const struct series *series)
{
    struct series whole = *series;
    VECTOR_EACH(other, &counts->series)
        if (*other != series && series_are_akin(series, *other))
            add_sums(&whole, *other);
    return whole;
}

bool counts_is_first_of_kin(const struct counts *counts, const struct series *series)
{
    VECTOR_EACH(other, &counts->series)
        if (series_are_akin(series, *other))
            return *other == series;
    return true;
}

struct series *counts_find_series(const struct counts *counts, const struct event *event)
{
    VECTOR_EACH(series, &counts->series)
        if (events_are_equal(&(*series)->event, event))
            return *series;
    return NULL;
}

static struct series *absorb_series(struct counts *counts, const struct series *other)
{
    struct series *series = NULL;
    VECTOR_EACH(known, &counts->series)
        if ((*known)->setup == other->setup && (*known)->trace_class == other->trace_class &&
            events_are_equal(&(*known)->event, &other->event))
            series = *known;
    if (!series) {
        series = ARENA_NEW(&counts->arena, struct series);
        *series = (struct series){.event = other->event,
                                  .setup = other->setup,
                                  .depth = other->depth,
                                  .accompanies_stacks = other->accompanies_stacks,
                                  .trace_class = other->trace_class};
        series->event.index = counts->series.count;
        series->event.name = arena_string(&counts->arena, text_or_empty(other->event.name));
        VECTOR_PUSH(&counts->series, series);
    }
    add_sums(series, other);
    return series;
}

/* For maps whose entries are a key followed by nothing but sums. */
static void absorb_map(struct map *map, struct map *other, size_t entry_size)
{
    if (map->count < other->count) {
        struct map smaller = *map;
        *map = *other;
        *other = smaller;
    }
    size_t words = entry_size / sizeof(uint64_t);
    for (size_t i = 0; i < other->count; i++) {
        const uint64_t *entry = (const uint64_t *)other->items + i * words;
        uint64_t *sums = map_put(map, entry_size, entry[0], entry[1]);
        for (size_t word = 2; word < words; word++)
            add_to_count(&sums[word], entry[word]);
    }
    map_deinit(other);
}

static void absorb_tally(struct tally *tally, struct tally *other)
{
    add_to_count(&tally->samples, other->samples);
    add_to_count(&tally->period_sum, other->period_sum);
    add_to_count(&tally->range_total, other->range_total);
    absorb_map(&tally->ranges.untyped, &other->ranges.untyped, sizeof(struct range_count));
    absorb_map(&tally->branches.untyped, &other->branches.untyped, sizeof(struct branch_count));
    absorb_map(&tally->addresses.untyped, &other->addresses.untyped, sizeof(struct address_count));
    absorb_map(&tally->loads.untyped, &other->loads.untyped, sizeof(struct load_count));
    tally_absorb_shelf(tally, other);
    path_set_absorb(&tally->paths, &other->paths);
}

static void absorb_totals(struct counts *counts, const struct counts *other)
{
    add_to_count(&counts->samples, other->samples);
    add_to_count(&counts->branch_entries, other->branch_entries);
    add_to_count(&counts->ranges, other->ranges);
    add_to_count(&counts->filtered_out, other->filtered_out);
    add_to_count(&counts->duration, other->duration);
    counts->weight_excess += other->weight_excess;
    for (size_t i = 0; i < DROP_REASON_COUNT; i++)
        add_to_count(&counts->dropped[i], other->dropped[i]);
    add_to_count(&counts->losses.lost_samples, other->losses.lost_samples);
    add_to_count(&counts->losses.throttles, other->losses.throttles);
    add_to_count(&counts->losses.skipped_lines, other->losses.skipped_lines);
    add_to_count(&counts->losses.broken_lines, other->losses.broken_lines);
    add_to_count(&counts->losses.damaged_records, other->losses.damaged_records);
    counts->losses.cut_short |= other->losses.cut_short;
    VECTOR_EACH(fingerprint, &other->fingerprints)
        VECTOR_PUSH(&counts->fingerprints, fingerprint_copy(fingerprint, &counts->arena));
}

static const void *equal_of(const void *context, const void *original)
{
    const counterparts *equals = context;
    const struct counterpart *found = MAP_FIND(equals, (uintptr_t)original, 0);
    return found ? found->equal : NULL;
}

void counts_absorb(struct counts *counts, struct counts *other)
{
    counterparts equals = {0};
    absorb_modules(counts, other, &equals);
    VECTOR_EACH(series, &other->series)
        MAP_PUT(&equals, (uintptr_t)*series, 0)->equal = absorb_series(counts, *series);
    VECTOR_EACH(each, &other->tallies) {
        struct tally *tally = *each;
        absorb_tally(counts_tally(counts, equal_of(&equals, tally->module), equal_of(&equals, tally->program),
                                  equal_of(&equals, tally->series)),
                     tally);
    }
    data_accesses_absorb(&counts->data_accesses, &other->data_accesses, equal_of, &equals);
    call_stacks_absorb(&counts->call_stacks, &other->call_stacks, equal_of, &equals);
    absorb_totals(counts, other);
    MAP_DEINIT(&equals);
    counts_deinit(other);

    VECTOR_EACH(tally, &counts->tallies) {
        MAP_SORT(&(*tally)->ranges);
        MAP_SORT(&(*tally)->branches);
        MAP_SORT(&(*tally)->addresses);
        MAP_SORT(&(*tally)->loads);
    }
}
