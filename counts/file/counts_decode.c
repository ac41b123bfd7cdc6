/* Reads and checks an entry's counts. Nothing is allocated for a count before the bytes for it have been seen. */
#include "counts/file/counts_layout.h"

enum {
    MOST_KEPT_NUMBERS = 1 << 18 /* of an entry, which may be the sum of many builds */
};

static inline uint64_t read_number(struct cursor *cursor)
{
    if (cursor_left(cursor) && cursor->bytes[cursor->position] < 0x80)
        return cursor->bytes[cursor->position++];
    return cursor_uleb(cursor);
}

static inline uint64_t read_below(struct cursor *cursor, uint64_t limit)
{
    uint64_t number = read_number(cursor);
    if (number < limit)
        return number;
    cursor_fail(cursor);
    return 0;
}

/* Of items that take at least a byte each. */
static size_t read_count(struct cursor *cursor)
{
    return read_below(cursor, cursor_left(cursor));
}

static void read_modules(struct cursor *cursor, struct stored_counts *stored)
{
    for (size_t left = read_count(cursor); left && !cursor->failed; left--) {
        struct module module = {.path = cursor_string(cursor)};
        module.kind = (enum module_kind)read_below(cursor, MODULE_OTHER + 1);
        uint64_t flags = read_below(cursor, STORED_MODULE_FLAGS + 1);
        module.is_code_hash = flags & STORED_CODE_HASH;
        module.shares_path = flags & STORED_SHARES_PATH;
        module.machine = (uint16_t)read_below(cursor, UINT16_MAX + 1);
        module.inode.number = read_number(cursor);
        module.inode.generation = read_number(cursor);
        size_t size = read_below(cursor, BUILD_ID_MOST_BYTES + 1);
        const void *id = cursor_take(cursor, size);
        if (id)
            module.build_id = build_id_from(id, size);
        VECTOR_PUSH(&stored->modules, module);
    }
}

static void read_series(struct cursor *cursor, struct stored_counts *stored)
{
    for (size_t left = read_count(cursor); left && !cursor->failed; left--) {
        size_t start = cursor->position;
        struct series series = {.event.name = cursor_string(cursor)};
        struct event *event = &series.event;
        event->source = (enum sample_source)read_below(cursor, SOURCE_SOFTWARE + 1);
        event->type = (uint32_t)read_below(cursor, 1ULL << 32);
        event->config = read_number(cursor);
        event->period = read_number(cursor);
        event->frequency = read_number(cursor);
        event->branch_filter = read_number(cursor);
        series.setup = read_number(cursor);
        series.depth = read_number(cursor);
        uint8_t precision = (uint8_t)read_below(cursor, UINT8_MAX + 1);
        if (event->source == SOURCE_SOFTWARE) {
            series.trace_class = precision & TRACE_CLASS_MOST;
            event->has_weights = precision & STORED_TELLS_UNTRACED;
        } else {
            event->precision = precision & (STORED_MEMBER - 1);
            event->is_member = precision & STORED_MEMBER;
            if (precision & STORED_HYBRID_BELIED)
                event->pmu_kind = event_looks_hybrid(event) ? PMU_OF_ALL_CORES : PMU_HYBRID;
        }
        event->most_frames = (uint16_t)read_below(cursor, UINT16_MAX + 1);
        uint64_t flags = read_below(cursor, STORED_SERIES_FLAGS + 1);
        event->has_call_chains = flags & STORED_CALL_CHAINS;
        event->measures_time = flags & STORED_MEASURES_TIME;
        event->is_off_cpu = flags & STORED_OFF_CPU;
        series.accompanies_stacks = flags & STORED_ACCOMPANIES_STACKS;
        VECTOR_PUSH(&stored->series_keys, (struct byte_span){cursor->bytes + start, cursor->position - start});
        uint64_t *sums[STORED_SERIES_SUMS] = SERIES_SUMS_OF(&series);
        for (size_t i = 0; i < STORED_SERIES_SUMS; i++)
            *sums[i] = read_number(cursor);
        VECTOR_PUSH(&stored->series, series);
    }
}

static void read_totals(struct cursor *cursor, struct stored_counts *stored)
{
    for (size_t i = 0; i < STORED_TOTALS; i++)
        stored->totals[i] = read_number(cursor);
    stored->cut_short = read_below(cursor, 2);
}

static const char *read_text_or_null(struct cursor *cursor)
{
    const char *text = cursor_string(cursor);
    return *text ? text : NULL;
}

static void read_fingerprints(struct cursor *cursor, struct stored_counts *stored)
{
    for (size_t left = read_below(cursor, FINGERPRINT_SET_MOST + 1); left && !cursor->failed; left--) {
        struct fingerprint fingerprint = {.architecture = read_text_or_null(cursor)};
        fingerprint.cpu = read_text_or_null(cursor);
        fingerprint.kernel = read_text_or_null(cursor);
        fingerprint.host = read_text_or_null(cursor);
        fingerprint.usage.duration = read_number(cursor);
        fingerprint.usage.measured = read_number(cursor);
        for (size_t i = 0; i < USAGE_COUNTER_COUNT; i++)
            fingerprint.usage.values[i] = read_number(cursor);
        VECTOR_PUSH(&stored->fingerprints, fingerprint);
    }
}

static void read_tallies(struct cursor *cursor, struct stored_counts *stored)
{
    for (size_t left = read_count(cursor); left && !cursor->failed; left--) {
        struct stored_tally tally = {.module = read_below(cursor, stored->modules.count)};
        tally.program = read_below(cursor, stored->modules.count + 1);
        tally.series = read_below(cursor, stored->series.count);
        tally.samples = read_number(cursor);
        tally.period_sum = read_number(cursor);
        tally.range_total = read_number(cursor);
        VECTOR_PUSH(&stored->tallies, tally);
    }
}

/* Most of a pull's numbers come through here, and most of them take one byte. */
static void read_column(struct cursor *cursor, uint64_t *restrict numbers, size_t count)
{
    const uint64_t high_bits = 0x8080808080808080;
    size_t done = 0;
    while (done < count) {
        const uint8_t *restrict next = cursor->bytes + cursor->position, *end = cursor->bytes + cursor->size;
        while (count - done >= 8 && end - next >= 8) {
            uint64_t word;
            memcpy(&word, next, sizeof word);
            uint64_t last_bytes = ~word & high_bits;
            if (last_bytes == high_bits) {
                for (size_t i = 0; i < 8; i++)
                    numbers[done + i] = next[i];
                done += 8;
                next += 8;
                continue;
            }
            if (!last_bytes)
                break;
            next += 8 - (unsigned)__builtin_clzll(last_bytes) / 8;
            /* Squeezes out the high bits, and then cuts off one number after the other. */
            word &= ~high_bits;
            word = (word & 0x007f007f007f007f) | (word & 0x7f007f007f007f00) >> 1;
            word = (word & 0x00003fff00003fff) | (word & 0x3fff00003fff0000) >> 2;
            word = (word & 0x000000000fffffff) | (word & 0x0fffffff00000000) >> 4;
            for (unsigned from = 0; last_bytes; last_bytes &= last_bytes - 1) {
                unsigned to = ((unsigned)__builtin_ctzll(last_bytes) / 8 + 1) * 7;
                numbers[done++] = (word & ((1ULL << to) - 1)) >> from;
                from = to;
            }
        }
        cursor->position = (size_t)(next - cursor->bytes);
        if (done < count)
            numbers[done++] = read_number(cursor);
    }
}

/* These two make the second keys whole. */
static bool settle_ranges(uint64_t *columns, size_t rows, uint64_t range_total)
{
    const uint64_t *firsts = columns, *counts = columns + 2 * rows;
    uint64_t *lasts = columns + rows, total = 0;
    bool is_wrong = false;
    for (size_t i = 0; i < rows; i++) {
        is_wrong |= lasts[i] > STORED_LONGEST_RANGE;
        lasts[i] = add_saturating(firsts[i], lasts[i]);
        is_wrong |= lasts[i] == PLACE_OUTSIDE;
        add_to_count(&total, counts[i]);
    }
    return !is_wrong && total == range_total;
}

static void settle_branches(uint64_t *columns, size_t rows)
{
    for (size_t i = 0; i < rows; i++)
        columns[rows + i] = columns[i] + unfold_sign(columns[rows + i]);
}

static void read_table(struct cursor *cursor, enum place_table table, struct stored_tally *tally, u64_vector *all)
{
    size_t width = table_width(table), rows = read_below(cursor, cursor_left(cursor) / (width - 1) + 1);
    VECTOR_RESERVE(all, rows * width);
    uint64_t *columns = all->items + all->count;
    all->count += rows * width;
    tally->rows[table] = rows;
    read_column(cursor, columns, rows);
    if (table == TABLE_ADDRESSES)
        memset(columns + rows, 0, rows * sizeof *columns);
    else
        read_column(cursor, columns + rows, rows);
    read_column(cursor, columns + 2 * rows, (width - 2) * rows);
    uint64_t place = 0;
    for (size_t i = 0; i < rows; i++)
        columns[i] = place += columns[i];
    if (table == TABLE_RANGES && !settle_ranges(columns, rows, tally->range_total))
        cursor_fail(cursor);
    if (table == TABLE_BRANCHES)
        settle_branches(columns, rows);
}

static void read_tables(struct cursor *cursor, struct stored_tally *tally, u64_vector *columns)
{
    for (enum place_table table = 0; table < TABLE_COUNT; table++)
        read_table(cursor, table, tally, columns);
}

static void read_places(struct cursor *cursor, struct stored_counts *stored)
{
    VECTOR_EACH(tally, &stored->tallies) {
        if (stored->columns.count > MOST_KEPT_NUMBERS) {
            stored->has_dropped_columns = true;
            stored->columns.count = 0;
        }
        tally->first_number = stored->columns.count;
        tally->places = *cursor;
        read_tables(cursor, tally, &stored->columns);
    }
}

const uint64_t *stored_counts_columns(struct stored_counts *stored, const struct stored_tally *tally)
{
    if (!stored->has_dropped_columns)
        return stored->columns.items ? stored->columns.items + tally->first_number : NULL;
    struct stored_tally again = *tally;
    stored->columns.count = 0;
    read_tables(&again.places, &again, &stored->columns);
    return stored->columns.items;
}

static void read_paths(struct cursor *cursor, struct stored_counts *stored)
{
    VECTOR_EACH(tally, &stored->tallies) {
        tally->first_path = stored->paths.count;
        tally->path_count = read_count(cursor);
        for (size_t left = tally->path_count; left && !cursor->failed; left--) {
            struct stored_path path = {.count = read_number(cursor)};
            path.packed.size = read_number(cursor);
            path.packed.bytes = cursor_take(cursor, path.packed.size);
            if (!path.packed.bytes || !path_is_well_packed(path.packed.bytes, path.packed.size))
                cursor_fail(cursor);
            VECTOR_PUSH(&stored->paths, path);
        }
    }
}

static void read_stack(struct cursor *cursor, struct stored_counts *stored)
{
    struct stored_stack stack = {.series = read_below(cursor, stored->series.count)};
    stack.program = read_below(cursor, stored->modules.count + 1);
    stack.process_name = read_below(cursor, stored->names.count + 1);
    stack.thread_name = read_below(cursor, stored->names.count + 1);
    stack.pid = (uint32_t)read_below(cursor, 1ULL << 32);
    stack.tid = (uint32_t)read_below(cursor, 1ULL << 32);
    stack.is_broken = (uint32_t)read_below(cursor, 2);
    stack.depth = (uint32_t)read_below(cursor, MIN_OF(cursor_left(cursor), UINT32_MAX));
    VECTOR_RESERVE(&stored->stack_frames, stack.depth);
    for (size_t level = 0; level < stack.depth; level++)
        stored->stack_frames.items[stored->stack_frames.count++] = read_below(cursor, stored->frames.count);
    stack.sum.samples = read_number(cursor);
    stack.sum.period_sum = read_number(cursor);
    VECTOR_PUSH(&stored->stacks, stack);
}

static void read_call_stacks(struct cursor *cursor, struct stored_counts *stored)
{
    for (size_t left = read_count(cursor); left && !cursor->failed; left--)
        VECTOR_PUSH(&stored->names, cursor_string(cursor));
    struct stored_frame frame = {0};
    for (size_t left = read_count(cursor); left && !cursor->failed; left--) {
        frame.module = read_below(cursor, stored->modules.count + 1);
        frame.place += unfold_sign(read_number(cursor));
        frame.symbol = read_below(cursor, stored->names.count + 1);
        frame.path = read_below(cursor, stored->names.count + 1);
        VECTOR_PUSH(&stored->frames, frame);
    }
    for (size_t left = read_count(cursor); left && !cursor->failed; left--)
        read_stack(cursor, stored);
}

static void read_section(struct cursor *cursor, bool is_wanted, void (*read)(struct cursor *, struct stored_counts *),
                         struct stored_counts *stored)
{
    struct cursor section = cursor_slice(cursor, read_number(cursor));
    if (!is_wanted || cursor->failed)
        return;
    read(&section, stored);
    if (section.failed || cursor_left(&section)) {
        cursor_fail(cursor);
        cursor->failed_at = section.failed ? section.failed_at : section.position;
    }
}

struct error *counts_decode(struct byte_span bytes, const struct counts_sum_options *options,
                            struct stored_counts *stored)
{
    stored->modules.count = stored->series.count = stored->series_keys.count = stored->fingerprints.count = 0;
    stored->tallies.count = stored->columns.count = stored->paths.count = 0;
    stored->names.count = stored->frames.count = stored->stacks.count = stored->stack_frames.count = 0;
    stored->has_dropped_columns = false;
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
    read_modules(&cursor, stored);
    read_series(&cursor, stored);
    read_totals(&cursor, stored);
    read_fingerprints(&cursor, stored);
    read_tallies(&cursor, stored);
    read_section(&cursor, !options->totals_only, read_places, stored);
    read_section(&cursor, !options->totals_only && options->keeps_paths, read_paths, stored);
    read_section(&cursor, !options->totals_only && (options->keeps_call_stacks || options->keeps_callers),
                 read_call_stacks, stored);
    if (cursor_left(&cursor))
        cursor_fail(&cursor);
    return cursor.failed ? error_new("an entry's counts are wrong at their byte %zu", cursor.failed_at) : NULL;
}

void stored_counts_deinit(struct stored_counts *stored)
{
    VECTOR_DEINIT(&stored->modules);
    VECTOR_DEINIT(&stored->series);
    VECTOR_DEINIT(&stored->series_keys);
    VECTOR_DEINIT(&stored->fingerprints);
    VECTOR_DEINIT(&stored->tallies);
    VECTOR_DEINIT(&stored->columns);
    VECTOR_DEINIT(&stored->paths);
    VECTOR_DEINIT(&stored->names);
    VECTOR_DEINIT(&stored->frames);
    VECTOR_DEINIT(&stored->stacks);
    VECTOR_DEINIT(&stored->stack_frames);
}
