/*
 * Adds up entries. Only modules and series that are plainly the same become one here, and at the end
 * counts_absorb() decides the rest. Memory follows the distinct places, and not the number of entries.
 */
#include "counts/file/counts_frame.h"
#include "counts/file/counts_layout.h"
#include "counts/shelf.h"

enum {
    BATCH_ROWS = 64,
    PLACES_BETWEEN_SWEEPS = 1 << 15,
};

struct counts_sum {
    struct counts_sum_options options;
    struct counts counts;
    struct interner module_keys, series_keys; /* numbered as in `counts` */
    struct fingerprint_set fingerprints;

    /* Since the last sweep for tallies to shelve. */
    key_set used;
    size_t new_places;
    size_t returned_places; /* of tallies that were shelved too early, ever; they put sweeps off */

    /* For the entry at hand. The vectors give what its numbers stand for in `counts`. */
    struct buffer content, scratch;
    struct stored_counts stored;
    VECTOR(const struct module *) modules; /* NULL comes first, as in `names` */
    VECTOR(const struct series *) series;
    string_list names;
    VECTOR(uint32_t) frames;
};

struct counts_sum *counts_sum_create(const struct counts_sum_options *options)
{
    struct counts_sum *sum = NEW(struct counts_sum);
    if (options)
        sum->options = *options;
    return sum;
}

static inline void add_times(uint64_t *count, uint64_t amount, uint64_t times)
{
    add_to_count(count, multiply_saturating(amount, times));
}

static const struct module *add_module(struct counts_sum *sum, const struct module *module)
{
    struct buffer *key = &sum->scratch;
    key->count = 0;
    buffer_u8(key, (uint8_t)module->kind);
    buffer_u8(key, module->build_id.size);
    buffer_append(key, module->build_id.bytes, module->build_id.size);
    if (!module->build_id.size || module->kind != MODULE_FILE)
        buffer_string(key, module->path);
    if (!module->build_id.size) {
        buffer_u8(key, module->shares_path);
        buffer_append(key, &module->inode, sizeof module->inode);
    }
    size_t number = interner_add(&sum->module_keys, key->items, key->count);
    bool is_new = number == sum->counts.modules.count;
    if (is_new)
        VECTOR_PUSH(&sum->counts.modules, ARENA_NEW(&sum->counts.arena, struct module));
    struct module *known = sum->counts.modules.items[number];
    /* Of a build's paths the least wins, whichever came first. */
    if (is_new || counts_compare_modules(&module, &known) < 0) {
        bool has_path = !is_new && strcmp(known->path, module->path) == 0;
        const char *path = has_path ? known->path : arena_string(&sum->counts.arena, module->path);
        *known = *module;
        known->path = path;
    }
    return known;
}

static const struct series *add_series(struct counts_sum *sum, const struct series *series, struct byte_span key,
                                       uint64_t times)
{
    size_t number = interner_add(&sum->series_keys, key.bytes, key.size);
    bool is_new = number == sum->counts.series.count;
    if (is_new) {
        struct series *copy = arena_copy(&sum->counts.arena, series, sizeof *series);
        copy->event.name = arena_string(&sum->counts.arena, series->event.name);
        VECTOR_PUSH(&sum->counts.series, copy);
    }
    struct series *known = sum->counts.series.items[number];
    uint64_t *sums[STORED_SERIES_SUMS] = SERIES_SUMS_OF(known);
    const uint64_t *amounts[STORED_SERIES_SUMS] = SERIES_SUMS_OF(series);
    for (size_t i = 0; i < STORED_SERIES_SUMS; i++)
        *sums[i] = add_saturating(is_new ? 0 : *sums[i], multiply_saturating(*amounts[i], times));
    return known;
}

static void add_modules_and_series(struct counts_sum *sum, uint64_t times)
{
    const struct stored_counts *stored = &sum->stored;
    sum->modules.count = sum->series.count = 0;
    VECTOR_PUSH(&sum->modules, NULL);
    VECTOR_EACH(module, &stored->modules)
        VECTOR_PUSH(&sum->modules, add_module(sum, module));
    for (size_t i = 0; i < stored->series.count; i++)
        VECTOR_PUSH(&sum->series, add_series(sum, &stored->series.items[i], stored->series_keys.items[i], times));
}

static bool is_skipped(const struct counts_sum *sum, size_t series)
{
    return sum->options.skips_off_cpu && sum->stored.series.items[series].event.is_off_cpu;
}

static void take_off(uint64_t *count, uint64_t amount)
{
    *count -= MIN_OF(*count, amount);
}

/* The total has samples off the CPU only if they were counted by place, and then it exceeds the other series. */
static void take_off_skipped(struct counts_sum *sum)
{
    struct stored_counts *stored = &sum->stored;
    uint64_t excess = stored->totals[TOTAL_SAMPLES], most = 0;
    for (size_t i = 0; i < stored->series.count; i++) {
        if (is_skipped(sum, i))
            add_to_count(&most, stored->series.items[i].samples);
        else
            take_off(&excess, series_own_samples(&stored->series.items[i]));
    }
    excess = MIN_OF(excess, most);
    take_off(&stored->totals[TOTAL_SAMPLES], excess);
    VECTOR_EACH(tally, &stored->tallies)
        take_off(&excess, is_skipped(sum, tally->series) ? tally->samples : 0);
    take_off(&stored->totals[TOTAL_DROPPED + DROP_UNMAPPED_SAMPLE], excess);
}

static void add_window_weight(struct counts_sum *sum, const label_list *labels, uint64_t times)
{
    VECTOR_EACH(label, labels) {
        uint64_t weight = strcmp(label->name, WINDOW_WEIGHT_LABEL) == 0 ? strtoull(label->value, NULL, 10) : 0;
        if (weight)
            sum->counts.weight_excess +=
                (double)(weight - 1) * (double)multiply_saturating(sum->stored.totals[TOTAL_SAMPLES], times);
    }
}

static void add_totals(struct counts_sum *sum, uint64_t times)
{
    take_off_skipped(sum);
    uint64_t *totals[STORED_TOTALS] = TOTALS_OF(&sum->counts);
    for (size_t i = 0; i < STORED_TOTALS; i++)
        add_times(totals[i], sum->stored.totals[i], times);
    sum->counts.losses.cut_short |= sum->stored.cut_short;
    VECTOR_EACH(fingerprint, &sum->stored.fingerprints) {
        struct usage *usage = &fingerprint->usage;
        usage->duration = multiply_saturating(usage->duration, times);
        for (size_t i = 0; i < USAGE_COUNTER_COUNT; i++)
            usage->values[i] = multiply_saturating(usage->values[i], i == USAGE_RESIDENT_BYTES ? 1 : times);
        fingerprint_set_add(&sum->fingerprints, *fingerprint);
    }
}

/* A large map is not in the cache, so each batch of rows first asks for its slots, and then for their entries. */
__attribute__((always_inline)) static inline void
add_rows_of_width(struct map *map, size_t width, const uint64_t *columns, size_t rows, uint64_t times)
{
    const uint64_t *firsts = columns, *seconds = columns + rows;
    for (size_t start = 0; start < rows; start += BATCH_ROWS) {
        size_t count = MIN_OF(rows - start, BATCH_ROWS);
        uint32_t likely[BATCH_ROWS];
        size_t slots[BATCH_ROWS];
        for (size_t i = 0; i < count && map->count; i++) {
            slots[i] = hash_pair(firsts[start + i], seconds[start + i]) & map->index.mask;
            __builtin_prefetch(&map->index.slots[slots[i]]);
        }
        for (size_t i = 0; i < count; i++) {
            likely[i] = map->count ? map->index.slots[slots[i]] : 0;
            if (likely[i])
                __builtin_prefetch((uint64_t *)map->items + (likely[i] - 1) * width, 1);
        }
        for (size_t i = 0, row = start; i < count; i++, row++) {
            uint64_t *sums = map->items;
            if (likely[i])
                sums += (likely[i] - 1) * width;
            if (!likely[i] || sums[0] != firsts[row] || sums[1] != seconds[row])
                sums = map_put(map, width * sizeof *sums, firsts[row], seconds[row]);
            for (size_t column = 2; column < width; column++)
                add_times(&sums[column], columns[column * rows + row], times);
        }
    }
}

/* With constant widths, the compiler unrolls the sums. */
static void add_rows(struct map *map, enum place_table table, const uint64_t *columns, size_t rows, uint64_t times)
{
    if (table == TABLE_RANGES)
        add_rows_of_width(map, table_width(TABLE_RANGES), columns, rows, times);
    else
        add_rows_of_width(map, table_width(TABLE_BRANCHES), columns, rows, times);
}

/* Only a file's places: the kernel's are looked at in more ways. */
static void sweep(struct counts_sum *sum)
{
    VECTOR_EACH(tally, &sum->counts.tallies) {
        if ((*tally)->module->kind != MODULE_FILE || MAP_FIND(&sum->used, (uintptr_t)*tally, 0))
            continue;
        tally_shelve(*tally);
        if (sum->options.spill)
            tally_spill_shelves(*tally, sum->options.spill);
    }
    MAP_DEINIT(&sum->used);
    sum->new_places = 0;
}

static void note_use(struct counts_sum *sum, const struct tally *tally, size_t places_before)
{
    MAP_PUT(&sum->used, (uintptr_t)tally, 0);
    sum->new_places += tally_open_places(tally) - places_before;
    if (!places_before && tally_is_shelved(tally))
        sum->returned_places += tally_open_places(tally);
    if (sum->new_places > PLACES_BETWEEN_SWEEPS + sum->returned_places)
        sweep(sum);
}

static void add_tally(struct counts_sum *sum, const struct stored_tally *stored, uint64_t times)
{
    struct tally *tally = counts_tally(&sum->counts, sum->modules.items[stored->module + 1],
                                       sum->modules.items[stored->program], sum->series.items[stored->series]);
    add_times(&tally->samples, stored->samples, times);
    add_times(&tally->period_sum, stored->period_sum, times);
    add_times(&tally->range_total, stored->range_total, times);
    struct map *tables[TABLE_COUNT] = TABLES_OF(tally);
    const uint64_t *columns = stored_counts_columns(&sum->stored, stored);
    size_t next = 0, places_before = tally_open_places(tally);
    for (enum place_table table = 0; table < TABLE_COUNT; table++) {
        size_t rows = stored->rows[table];
        if (rows)
            add_rows(tables[table], table, columns + next, rows, times);
        next += rows * table_width(table);
    }
    if (sum->options.shelves_places)
        note_use(sum, tally, places_before);
    for (size_t i = 0; i < stored->path_count; i++) {
        const struct stored_path *path = &sum->stored.paths.items[stored->first_path + i];
        path_set_add_packed(&tally->paths, path->packed.bytes, path->packed.size,
                            multiply_saturating(path->count, times));
    }
}

/* A fleet's stacks grow without bound, but its pairs of caller and callee follow the code. */
static void add_calls(struct call_stacks *all, const struct call_stack *stack, struct stack_sum amount)
{
    for (size_t level = 1; level < stack->depth; level++) {
        struct stack_frame callee = *call_stacks_frame(all, stack, level - 1);
        callee.place -= level > 1; /* from a return address into its call */
        call_stacks_add_pair(all, stack->series, stack->program, call_stacks_number(all, callee), stack->frames[level],
                             amount);
    }
}

static bool tells_calls(const struct series *series, size_t depth)
{
    return depth > 1 && (series->event.source == SOURCE_TIMER || series->event.is_member);
}

/* The frames of stacks that are not kept would pile up with every build. */
static uint32_t number_frame(struct counts_sum *sum, size_t position)
{
    const struct stored_frame *frame = &sum->stored.frames.items[position];
    if (sum->frames.items[position] == UINT32_MAX)
        sum->frames.items[position] =
            call_stacks_number(&sum->counts.call_stacks,
                               (struct stack_frame){sum->modules.items[frame->module], frame->place,
                                                    sum->names.items[frame->symbol], sum->names.items[frame->path]});
    return sum->frames.items[position];
}

static void add_call_stacks(struct counts_sum *sum, uint64_t times)
{
    struct call_stacks *all = &sum->counts.call_stacks;
    sum->names.count = sum->frames.count = sum->scratch.count = 0;
    VECTOR_PUSH(&sum->names, NULL);
    VECTOR_EACH(name, &sum->stored.names)
        VECTOR_PUSH(&sum->names, call_stacks_name(all, *name));
    while (sum->frames.count < sum->stored.frames.count)
        VECTOR_PUSH(&sum->frames, UINT32_MAX);
    for (size_t i = 0; sum->options.keeps_call_stacks && i < sum->frames.count; i++)
        number_frame(sum, i);
    size_t next_frame = 0;
    VECTOR_EACH(stored, &sum->stored.stacks) {
        size_t position = next_frame;
        next_frame += stored->depth;
        bool is_pair = (int32_t)stored->tid == TID_OF_CALL_PAIRS, is_whole = sum->options.keeps_call_stacks && !is_pair;
        if (is_skipped(sum, stored->series) || (is_pair && sum->options.skips_call_pairs) ||
            (!is_whole && !tells_calls(sum->series.items[stored->series], stored->depth)))
            continue;
        VECTOR_RESERVE(&sum->scratch, call_stack_size(stored->depth));
        struct call_stack *stack = (void *)sum->scratch.items;
        *stack = (struct call_stack){
            .series = sum->series.items[stored->series],
            .program = sum->modules.items[stored->program],
            .process_name = sum->names.items[stored->process_name],
            .thread_name = sum->names.items[stored->thread_name],
            .pid = sum->options.forgets_pids ? PID_UNKNOWN : (int32_t)stored->pid,
            .tid = sum->options.forgets_pids ? PID_UNKNOWN : (int32_t)stored->tid,
            .is_broken = stored->is_broken,
            .depth = stored->depth,
        };
        for (size_t level = stored->depth; level--;)
            stack->frames[level] = number_frame(sum, sum->stored.stack_frames.items[position++]);
        struct stack_sum amount = {multiply_saturating(stored->sum.samples, times),
                                   multiply_saturating(stored->sum.period_sum, times)};
        if (is_whole)
            call_stacks_add(all, stack, amount);
        else
            add_calls(all, stack, amount);
    }
}

struct error *counts_sum_add(struct counts_sum *sum, const struct counts_file *file, const struct counts_entry *entry,
                             uint64_t times)
{
    struct byte_span content = entry->frame;
    if (!entry->is_unpacked) {
        TRY(counts_file_damaged(file, counts_frame_unpack(entry->frame, &sum->content)));
        content = (struct byte_span){sum->content.items, sum->content.count};
    }
    TRY(counts_file_damaged(file, counts_decode(content, &sum->options, &sum->stored)));
    if (times) {
        add_modules_and_series(sum, times);
        add_totals(sum, times);
        add_window_weight(sum, &entry->labels, times);
        VECTOR_EACH(tally, &sum->stored.tallies)
            if (!is_skipped(sum, tally->series))
                add_tally(sum, tally, times);
        add_call_stacks(sum, times);
    }
    return NULL;
}

const struct module *counts_sum_sampled_module(const struct counts_sum *sum, size_t number)
{
    return number < sum->stored.tallies.count ? sum->modules.items[sum->stored.tallies.items[number].module + 1] : NULL;
}

static int compare_tallies(const void *left, const void *right)
{
    const struct tally *a = *(const struct tally *const *)left, *b = *(const struct tally *const *)right;
    if (a->module != b->module)
        return counts_compare_modules(&a->module, &b->module);
    if (a->program != b->program)
        return !a->program ? -1 : !b->program ? 1 : counts_compare_modules(&a->program, &b->program);
    return counts_compare_series(&a->series, &b->series);
}

static void clear(struct counts_sum *sum)
{
    counts_deinit(&sum->counts);
    interner_deinit(&sum->module_keys);
    interner_deinit(&sum->series_keys);
    fingerprint_set_deinit(&sum->fingerprints);
    MAP_DEINIT(&sum->used);
    buffer_deinit(&sum->content);
    buffer_deinit(&sum->scratch);
    stored_counts_deinit(&sum->stored);
    VECTOR_DEINIT(&sum->modules);
    VECTOR_DEINIT(&sum->series);
    VECTOR_DEINIT(&sum->names);
    VECTOR_DEINIT(&sum->frames);
    *sum = (struct counts_sum){.options = sum->options};
}

void counts_sum_finish(struct counts_sum *sum, struct counts *counts)
{
    bool has_shelves = false;
    VECTOR_EACH(tally, &sum->counts.tallies)
        has_shelves |= tally_is_shelved(*tally);
    MAP_DEINIT(&sum->used);
    if (has_shelves)
        sweep(sum);
    VECTOR_SORT(&sum->counts.modules, counts_compare_modules);
    VECTOR_SORT(&sum->counts.series, counts_compare_series);
    VECTOR_SORT(&sum->counts.tallies, compare_tallies);
    VECTOR_APPEND(&sum->counts.fingerprints, &sum->fingerprints.list);
    counts_absorb(counts, &sum->counts);
    clear(sum);
}

void counts_sum_destroy(struct counts_sum *sum)
{
    if (sum)
        clear(sum);
    free(sum);
}
