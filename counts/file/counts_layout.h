/* What the writer and the reader of an entry's counts share. docs/formats.md has the layout. */
#pragma once

#include "base/cursor.h"
#include "counts/file/counts_file.h"

enum {
    STORED_CODE_HASH = 1 << 0,
    STORED_SHARES_PATH = 1 << 1,
    STORED_MODULE_FLAGS = (1 << 2) - 1,
};

enum {
    STORED_CALL_CHAINS = 1 << 0,
    STORED_MEASURES_TIME = 1 << 1,
    STORED_OFF_CPU = 1 << 2,
    STORED_ACCOMPANIES_STACKS = 1 << 3,
    STORED_SERIES_FLAGS = (1 << 4) - 1,
};

/* Software stacks have no precision, so that field holds their trace class and this. */
enum {
    STORED_TELLS_UNTRACED = TRACE_CLASS_MOST + 1
};

/* Other series have these above their precision. Readers refuse unknown flags, but take any precision. */
enum {
    STORED_MEMBER = 1 << 6,
    STORED_HYBRID_BELIED = 1 << 7, /* its header and its looks disagree on whether the PMU is a hybrid's */
};

enum {
    STORED_LONGEST_RANGE = 1 << 20,
    STORED_SERIES_SUMS = 4,
    STORED_TOTALS = 21,
    TOTAL_SAMPLES = 0, /* positions among them */
    TOTAL_DROPPED = 10,
};

_Static_assert(DROP_REASON_COUNT == 11 && USAGE_COUNTER_COUNT == 7, "counts files need a new version");

/* Initializers of arrays, in the stored order. */
#define SERIES_SUMS_OF(series)                                                                                         \
    {&(series)->samples, &(series)->branch_entries, &(series)->period_sum, &(series)->cpu_time}
#define TOTALS_OF(counts)                                                                                              \
    {&(counts)->samples,                                                                                               \
     &(counts)->branch_entries,                                                                                        \
     &(counts)->ranges,                                                                                                \
     &(counts)->filtered_out,                                                                                          \
     &(counts)->duration,                                                                                              \
     &(counts)->losses.lost_samples,                                                                                   \
     &(counts)->losses.throttles,                                                                                      \
     &(counts)->losses.skipped_lines,                                                                                  \
     &(counts)->losses.broken_lines,                                                                                   \
     &(counts)->losses.damaged_records,                                                                                \
     (counts)->dropped,                                                                                                \
     (counts)->dropped + 1,                                                                                            \
     (counts)->dropped + 2,                                                                                            \
     (counts)->dropped + 3,                                                                                            \
     (counts)->dropped + 4,                                                                                            \
     (counts)->dropped + 5,                                                                                            \
     (counts)->dropped + 6,                                                                                            \
     (counts)->dropped + 7,                                                                                            \
     (counts)->dropped + 8,                                                                                            \
     (counts)->dropped + 9,                                                                                            \
     (counts)->dropped + 10}

/* A tally's maps. Each row is two keys and then sums. */
enum place_table {
    TABLE_RANGES,
    TABLE_BRANCHES,
    TABLE_ADDRESSES,
    TABLE_LOADS,
    TABLE_COUNT,
};

#define TABLES_OF(tally)                                                                                               \
    {&(tally)->ranges.untyped, &(tally)->branches.untyped, &(tally)->addresses.untyped, &(tally)->loads.untyped}

_Static_assert(sizeof(struct range_count) == 24 && sizeof(struct branch_count) == 40 &&
                   sizeof(struct address_count) == 40 && sizeof(struct load_count) == 40,
               "counts files need a new version");

static inline size_t table_width(enum place_table table)
{
    return table == TABLE_RANGES ? 3 : 5;
}

/* The sign goes in the lowest bit, so that short distances in either direction take one byte. */
static inline uint64_t fold_sign(uint64_t distance)
{
    return distance << 1 ^ (0 - (distance >> 63));
}

static inline uint64_t unfold_sign(uint64_t stored)
{
    return stored >> 1 ^ (0 - (stored & 1));
}

/* Appends the counts as an entry holds them before compression. */
void counts_encode(const struct counts *counts, struct buffer *bytes);
/* Turns a reason into the error for the whole file. Passes NULL through. */
struct error *counts_file_damaged(const struct counts_file *file, struct error *reason);

struct stored_tally {
    size_t module, program, series; /* the program is a module's number + 1, or 0 */
    uint64_t samples, period_sum, range_total;
    size_t rows[TABLE_COUNT], path_count;
    size_t first_number, first_path; /* in `columns` and `paths` */
    struct cursor places;
};

struct stored_path {
    struct byte_span packed;
    uint64_t count;
};

/* Modules and names are numbers + 1, or 0. */
struct stored_frame {
    uint64_t module, place, symbol, path;
};

struct stored_stack {
    size_t series, program, process_name, thread_name;
    uint32_t pid, tid, is_broken, depth;
    struct stack_sum sum;
};

/* An entry that has been checked throughout. It borrows from the bytes. All zeros is empty. */
struct stored_counts {
    VECTOR(struct module) modules;
    VECTOR(struct series) series;
    VECTOR(struct byte_span) series_keys; /* the bytes of each, without its sums */
    uint64_t totals[STORED_TOTALS];
    bool cut_short;
    VECTOR(struct fingerprint) fingerprints;
    VECTOR(struct stored_tally) tallies;
    u64_vector columns;       /* of each table of each tally in turn, with whole keys */
    bool has_dropped_columns; /* they were too many, so each tally's must be read again */
    VECTOR(struct stored_path) paths;
    string_list names;
    VECTOR(struct stored_frame) frames;
    VECTOR(struct stored_stack) stacks;
    u64_vector stack_frames; /* of each stack in turn, outermost first */
};

/* Replaces the content, and reuses its memory. Sections that the options do not ask for stay empty. */
MUST_USE struct error *counts_decode(struct byte_span bytes, const struct counts_sum_options *options,
                                     struct stored_counts *stored);
/* The columns of one tally's tables, valid until the next call. */
const uint64_t *stored_counts_columns(struct stored_counts *stored, const struct stored_tally *tally);
void stored_counts_deinit(struct stored_counts *stored);
