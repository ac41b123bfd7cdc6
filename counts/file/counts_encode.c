/* Writes an entry's counts. Everything is sorted, so that the bytes do not tell in which order it was counted. */
#include "base/text.h"
#include "counts/file/counts_layout.h"
#include "counts/shelf.h"

/* Maps a pointer to its position in the file + 1. */
static void give_number(number_map *numbers, const void *pointer, size_t position)
{
    MAP_PUT(numbers, (uintptr_t)pointer, 0)->number = position + 1;
}

/* 0 for NULL. */
static uint64_t number_of(const number_map *numbers, const void *pointer)
{
    const struct map_number *found = MAP_FIND(numbers, (uintptr_t)pointer, 0);
    return found ? found->number : 0;
}

static void write_numbers(struct buffer *bytes, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        buffer_uleb(bytes, numbers[i]);
}

static int compare_numbers(const uint64_t *a, const uint64_t *b, size_t count)
{
    for (size_t i = 0; i < count; i++)
        ORDER_BY(a[i], b[i]);
    return 0;
}

enum {
    MODULE_FIELDS = 6,
    SERIES_FIELDS = 11,
    STACK_FIELDS = 8,
};

static void fields_of_module(const struct module *module, uint64_t fields[MODULE_FIELDS])
{
    const uint64_t values[MODULE_FIELDS] = {module->kind,
                                            (module->is_code_hash ? STORED_CODE_HASH : 0U) |
                                                (module->shares_path ? STORED_SHARES_PATH : 0U),
                                            module->machine,
                                            module->inode.number,
                                            module->inode.generation,
                                            module->build_id.size};
    memcpy(fields, values, sizeof values);
}

int counts_compare_modules(const void *left, const void *right)
{
    const struct module *a = *(const struct module *const *)left, *b = *(const struct module *const *)right;
    int order = strcmp(a->path, b->path);
    if (order)
        return order;
    uint64_t of_a[MODULE_FIELDS], of_b[MODULE_FIELDS];
    fields_of_module(a, of_a);
    fields_of_module(b, of_b);
    order = compare_numbers(of_a, of_b, MODULE_FIELDS);
    return order ? order : memcmp(a->build_id.bytes, b->build_id.bytes, a->build_id.size);
}

static void write_modules(const struct counts *counts, number_map *numbers, struct buffer *bytes)
{
    AUTO_VECTOR VECTOR(const struct module *) sorted = {0};
    VECTOR_APPEND(&sorted, &counts->modules);
    VECTOR_SORT(&sorted, counts_compare_modules);
    buffer_uleb(bytes, sorted.count);
    for (size_t i = 0; i < sorted.count; i++) {
        const struct module *module = sorted.items[i];
        give_number(numbers, module, i);
        uint64_t fields[MODULE_FIELDS];
        fields_of_module(module, fields);
        buffer_string(bytes, module->path);
        write_numbers(bytes, fields, MODULE_FIELDS);
        buffer_append(bytes, module->build_id.bytes, module->build_id.size);
    }
}

static void fields_of_series(const struct series *series, uint64_t fields[SERIES_FIELDS])
{
    const struct event *event = &series->event;
    uint64_t flags = (event->has_call_chains ? STORED_CALL_CHAINS : 0U) |
                     (event->measures_time ? STORED_MEASURES_TIME : 0U) | (event->is_off_cpu ? STORED_OFF_CPU : 0U) |
                     (series->accompanies_stacks ? STORED_ACCOMPANIES_STACKS : 0U);
    uint64_t of_traces = series->trace_class | (event->has_weights ? STORED_TELLS_UNTRACED : 0U);
    uint64_t of_others = event->precision | (event->is_member ? STORED_MEMBER : 0U) |
                         (event_is_hybrid(event) != event_looks_hybrid(event) ? STORED_HYBRID_BELIED : 0U);
    uint64_t precision = event->source == SOURCE_SOFTWARE ? of_traces : of_others;
    const uint64_t values[SERIES_FIELDS] = {event->source,    event->type,          event->config, event->period,
                                            event->frequency, event->branch_filter, series->setup, series->depth,
                                            precision,        event->most_frames,   flags};
    memcpy(fields, values, sizeof values);
}

int counts_compare_series(const void *left, const void *right)
{
    const struct series *a = *(const struct series *const *)left, *b = *(const struct series *const *)right;
    uint64_t of_a[SERIES_FIELDS], of_b[SERIES_FIELDS];
    fields_of_series(a, of_a);
    fields_of_series(b, of_b);
    int order = text_compare(a->event.name, b->event.name);
    return order ? order : compare_numbers(of_a, of_b, SERIES_FIELDS);
}

static void write_series(const struct counts *counts, number_map *numbers, struct buffer *bytes)
{
    AUTO_VECTOR VECTOR(const struct series *) sorted = {0};
    VECTOR_APPEND(&sorted, &counts->series);
    VECTOR_SORT(&sorted, counts_compare_series);
    buffer_uleb(bytes, sorted.count);
    for (size_t i = 0; i < sorted.count; i++) {
        const struct series *series = sorted.items[i];
        give_number(numbers, series, i);
        uint64_t fields[SERIES_FIELDS];
        fields_of_series(series, fields);
        buffer_string(bytes, text_or_empty(series->event.name));
        write_numbers(bytes, fields, SERIES_FIELDS);
        const uint64_t *sums[STORED_SERIES_SUMS] = SERIES_SUMS_OF(series);
        for (size_t sum = 0; sum < STORED_SERIES_SUMS; sum++)
            buffer_uleb(bytes, *sums[sum]);
    }
}

static void write_totals(const struct counts *counts, struct buffer *bytes)
{
    const uint64_t *totals[STORED_TOTALS] = TOTALS_OF(counts);
    for (size_t i = 0; i < STORED_TOTALS; i++)
        buffer_uleb(bytes, *totals[i]);
    buffer_uleb(bytes, counts->losses.cut_short);
}

static void write_fingerprints(const struct counts *counts, struct buffer *bytes)
{
    CLEANUP(fingerprint_set_deinit) struct fingerprint_set set = {0};
    VECTOR_EACH(fingerprint, &counts->fingerprints)
        fingerprint_set_add(&set, *fingerprint);
    buffer_uleb(bytes, set.list.count);
    VECTOR_EACH(fingerprint, &set.list) {
        buffer_string(bytes, text_or_empty(fingerprint->architecture));
        buffer_string(bytes, text_or_empty(fingerprint->cpu));
        buffer_string(bytes, text_or_empty(fingerprint->kernel));
        buffer_string(bytes, text_or_empty(fingerprint->host));
        buffer_uleb(bytes, fingerprint->usage.duration);
        buffer_uleb(bytes, fingerprint->usage.measured);
        write_numbers(bytes, fingerprint->usage.values, USAGE_COUNTER_COUNT);
    }
}

static int compare_rows(const void *left, const void *right)
{
    return compare_numbers(left, right, 2);
}

/* By columns, whose numbers are alike and so compress well. */
static void write_table(const struct map *map, enum place_table table, struct buffer *bytes)
{
    buffer_uleb(bytes, map->count);
    if (!map->count)
        return;
    size_t width = table_width(table), words = map->count * width;
    AUTO_FREE uint64_t *rows = memory_copy(map->items, words * sizeof *rows);
    vector_sort(rows, map->count, width * sizeof *rows, compare_rows);
    for (size_t i = 0; i < words; i += width)
        buffer_uleb(bytes, rows[i] - (i ? rows[i - width] : 0));
    for (size_t i = 0; i < words && table != TABLE_ADDRESSES; i += width) {
        uint64_t distance = rows[i + 1] - rows[i];
        buffer_uleb(bytes, table == TABLE_RANGES     ? distance
                           : table == TABLE_BRANCHES ? fold_sign(distance)
                                                     : rows[i + 1]);
    }
    for (size_t column = 2; column < width; column++)
        for (size_t i = column; i < words; i += width)
            buffer_uleb(bytes, rows[i]);
}

static int compare_paths(const void *left, const void *right)
{
    const struct byte_span *a = &((const struct stored_path *)left)->packed;
    const struct byte_span *b = &((const struct stored_path *)right)->packed;
    int order = memcmp(a->bytes, b->bytes, MIN_OF(a->size, b->size));
    return order ? order : compare_u64(a->size, b->size);
}

static void write_paths(const struct path_set *set, struct buffer *bytes)
{
    AUTO_VECTOR VECTOR(struct stored_path) sorted = {0};
    for (size_t i = 0; i < set->counts.count; i++) {
        const struct interned *packed = &set->packed.entries.items[i];
        /* Only made-up text has longer ones. Their ranges and branches are stored all the same. */
        if (path_is_well_packed(packed->bytes, packed->size))
            VECTOR_PUSH(&sorted, (struct stored_path){{packed->bytes, packed->size}, set->counts.items[i]});
    }
    VECTOR_SORT(&sorted, compare_paths);
    buffer_uleb(bytes, sorted.count);
    VECTOR_EACH(path, &sorted) {
        buffer_uleb(bytes, path->count);
        buffer_uleb(bytes, path->packed.size);
        buffer_append(bytes, path->packed.bytes, path->packed.size);
    }
}

/* Takes the section over. */
static void write_section(struct buffer *bytes, struct buffer *section)
{
    buffer_uleb(bytes, section->count);
    buffer_append(bytes, section->items, section->count);
    buffer_deinit(section);
}

struct sorted_tally {
    uint64_t key[3];
    const struct tally *tally;
};

static int compare_tallies(const void *left, const void *right)
{
    return compare_numbers(left, right, 3);
}

static void write_tallies(const struct counts *counts, const number_map *numbers, struct buffer *bytes)
{
    AUTO_VECTOR VECTOR(struct sorted_tally) sorted = {0};
    VECTOR_EACH(tally, &counts->tallies)
        VECTOR_PUSH(&sorted, (struct sorted_tally){{number_of(numbers, (*tally)->module) - 1,
                                                    number_of(numbers, (*tally)->program),
                                                    number_of(numbers, (*tally)->series) - 1},
                                                   *tally});
    VECTOR_SORT(&sorted, compare_tallies);
    /* The places are most of an entry. They go straight into it, and what precedes them is put in afterwards. */
    CLEANUP(buffer_deinit) struct buffer heads = {0};
    struct buffer paths = {0};
    buffer_uleb(bytes, sorted.count);
    size_t start = bytes->count;
    VECTOR_EACH(each, &sorted) {
        CLEANUP(tally_view_deinit) struct tally_view view = {0};
        const struct tally *tally = tally_open(each->tally, &view);
        uint64_t range_total = 0;
        VECTOR_EACH(range, &tally->ranges)
            add_to_count(&range_total, range->count);
        write_numbers(&heads, each->key, COUNT_OF(each->key));
        buffer_uleb(&heads, tally->samples);
        buffer_uleb(&heads, tally->period_sum);
        buffer_uleb(&heads, range_total);
        const struct map *tables[TABLE_COUNT] = TABLES_OF(tally);
        for (enum place_table table = 0; table < TABLE_COUNT; table++)
            write_table(tables[table], table, bytes);
        write_paths(&tally->paths, &paths);
    }
    size_t size = bytes->count - start;
    buffer_uleb(&heads, size);
    buffer_zeros(bytes, heads.count);
    memmove(bytes->items + start + heads.count, bytes->items + start, size);
    memcpy(bytes->items + start, heads.items, heads.count);
    write_section(bytes, &paths);
}

/* A walk that goes astray takes data for return addresses, so places outside every mapping are not stored. */
static void copy_without_stray_places(const struct call_stacks *all, struct call_stacks *copy)
{
    for (size_t i = 0; i < all->sums.count; i++) {
        const struct call_stack *original = call_stacks_at(all, i);
        AUTO_FREE struct call_stack *stack = memory_copy(original, call_stack_size(original->depth));
        stack->process_name = call_stacks_name(copy, stack->process_name);
        stack->thread_name = call_stacks_name(copy, stack->thread_name);
        for (size_t level = 0; level < stack->depth; level++) {
            const struct stack_frame *frame = call_stacks_frame(all, original, level);
            stack->frames[level] = call_stacks_number(
                copy, (struct stack_frame){frame->module, frame->module ? frame->place : 0,
                                           call_stacks_name(copy, frame->symbol), call_stacks_name(copy, frame->path)});
        }
        call_stacks_add(copy, stack, all->sums.items[i]);
    }
}

static void write_names(const struct call_stacks *all, number_map *numbers, struct buffer *bytes)
{
    AUTO_VECTOR string_list sorted = {0};
    VECTOR_EACH(name, &all->names.entries)
        VECTOR_PUSH(&sorted, name->bytes);
    VECTOR_SORT(&sorted, text_compare_at);
    buffer_uleb(bytes, sorted.count);
    for (size_t i = 0; i < sorted.count; i++) {
        give_number(numbers, sorted.items[i], i);
        buffer_string(bytes, sorted.items[i]);
    }
}

struct sorted_frame {
    uint64_t key[4];
    size_t original;
};

static int compare_frames(const void *left, const void *right)
{
    return compare_numbers(left, right, 4);
}

/* Returns each frame's position in the file. */
static uint32_t *write_frames(const struct call_stacks *all, const number_map *numbers, struct buffer *bytes)
{
    AUTO_VECTOR VECTOR(struct sorted_frame) sorted = {0};
    for (size_t i = 0; i < all->frames.entries.count; i++) {
        const struct stack_frame *frame = all->frames.entries.items[i].bytes;
        VECTOR_PUSH(&sorted, (struct sorted_frame){{number_of(numbers, frame->module), frame->place,
                                                    number_of(numbers, frame->symbol), number_of(numbers, frame->path)},
                                                   i});
    }
    VECTOR_SORT(&sorted, compare_frames);
    uint32_t *positions = memory_zeroed(sorted.count + 1, sizeof *positions);
    buffer_uleb(bytes, sorted.count);
    uint64_t before = 0;
    for (size_t i = 0; i < sorted.count; i++) {
        const uint64_t *key = sorted.items[i].key;
        const uint64_t fields[] = {key[0], fold_sign(key[1] - before), key[2], key[3]};
        write_numbers(bytes, fields, COUNT_OF(fields));
        before = key[1];
        positions[sorted.items[i].original] = (uint32_t)i;
    }
    return positions;
}

struct sorted_stack {
    const uint64_t *fields; /* STACK_FIELDS, which end in the depth, and then the frames */
    struct stack_sum sum;
};

static int compare_stacks(const void *left, const void *right)
{
    const uint64_t *a = ((const struct sorted_stack *)left)->fields, *b = ((const struct sorted_stack *)right)->fields;
    int order = compare_numbers(a, b, STACK_FIELDS);
    return order ? order : compare_numbers(a + STACK_FIELDS, b + STACK_FIELDS, a[STACK_FIELDS - 1]);
}

static void write_stacks(const struct call_stacks *all, const number_map *numbers, const uint32_t *frame_positions,
                         struct buffer *bytes)
{
    CLEANUP(arena_deinit) struct arena arena = {0};
    AUTO_VECTOR VECTOR(struct sorted_stack) sorted = {0};
    for (size_t i = 0; i < all->sums.count; i++) {
        const struct call_stack *stack = call_stacks_at(all, i);
        const uint64_t head[STACK_FIELDS] = {number_of(numbers, stack->series) - 1,
                                             number_of(numbers, stack->program),
                                             number_of(numbers, stack->process_name),
                                             number_of(numbers, stack->thread_name),
                                             (uint32_t)stack->pid,
                                             (uint32_t)stack->tid,
                                             stack->is_broken != 0,
                                             stack->depth};
        uint64_t *fields = memcpy(arena_alloc(&arena, sizeof head + stack->depth * sizeof *fields), head, sizeof head);
        for (size_t level = 0; level < stack->depth; level++)
            fields[STACK_FIELDS + level] = frame_positions[stack->frames[stack->depth - 1 - level]];
        VECTOR_PUSH(&sorted, (struct sorted_stack){fields, all->sums.items[i]});
    }
    VECTOR_SORT(&sorted, compare_stacks);
    buffer_uleb(bytes, sorted.count);
    VECTOR_EACH(stack, &sorted) {
        write_numbers(bytes, stack->fields, STACK_FIELDS + stack->fields[STACK_FIELDS - 1]);
        buffer_uleb(bytes, stack->sum.samples);
        buffer_uleb(bytes, stack->sum.period_sum);
    }
}

static void write_call_stacks(const struct counts *counts, number_map *numbers, struct buffer *bytes)
{
    CLEANUP(call_stacks_deinit) struct call_stacks all = {0};
    copy_without_stray_places(&counts->call_stacks, &all);
    struct buffer section = {0};
    write_names(&all, numbers, &section);
    AUTO_FREE uint32_t *frame_positions = write_frames(&all, numbers, &section);
    write_stacks(&all, numbers, frame_positions, &section);
    write_section(bytes, &section);
}

void counts_encode(const struct counts *counts, struct buffer *bytes)
{
    AUTO_MAP number_map numbers = {0};
    write_modules(counts, &numbers, bytes);
    write_series(counts, &numbers, bytes);
    write_totals(counts, bytes);
    write_fingerprints(counts, bytes);
    write_tallies(counts, &numbers, bytes);
    write_call_stacks(counts, &numbers, bytes);
}
