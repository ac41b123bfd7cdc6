/*
 * The counts file: what `convert --format counts` writes, and what a store holds. docs/formats.md has the layout.
 * It is a row of checksummed zstd frames: an index, then the counts of each entry, so that entries can be skipped.
 */
#pragma once

#include "base/input.h"
#include "counts/counts.h"

enum {
    COUNTS_FILE_VERSION = 1
};

struct label {
    const char *name, *value;
};

/* Sorted by name, each name once. It borrows its strings. */
typedef VECTOR(struct label) label_list;

/* By how much a half-life has multiplied an entry's counts, on average. No agent's label can have this name. */
#define WINDOW_WEIGHT_LABEL "typical weight"

/* The start of the SHA-256 of a window's object. */
struct window_id {
    uint8_t bytes[16];
};

typedef VECTOR(struct window_id) window_ids;

/* For qsort and bsearch. */
int window_id_order(const void *left, const void *right);
int label_order(const void *left, const void *right);

/* The counts of one set of labels over one stretch of time. */
struct counts_entry {
    label_list labels;
    uint64_t start, end;    /* nanoseconds since 1970; both 0 if unknown */
    uint64_t windows;       /* how many were merged into it */
    struct byte_span frame; /* its compressed counts */
    bool is_unpacked;       /* the file went through `zstd -d`, so `frame` is not compressed */
};

/* All zeros is empty. */
struct counts_file {
    const char *name;  /* for messages */
    window_ids merged; /* the windows that a compacted object stands for, sorted; else empty */
    VECTOR(struct counts_entry) entries;
    struct arena arena;
};

/* Whether these are the first bytes of a counts file from which the compression has been taken off. */
bool counts_file_starts(struct byte_span unpacked);
/* Reads only the index. Borrows the name and the bytes. A newer version is an error with system_code ENOTSUP. */
MUST_USE struct error *counts_file_open(struct counts_file *file, const char *name, struct byte_span bytes);
/* Likewise, and tells of each frame once it has been found, so that a mapped file need not stay in memory. */
struct frame_watcher {
    void *context;
    void (*found)(void *context, struct byte_span frame);
};
MUST_USE struct error *counts_file_open_watched(struct counts_file *file, const char *name, struct byte_span bytes,
                                                struct frame_watcher watcher);
/* Likewise for the first of unpacked files in a row. */
MUST_USE struct error *counts_file_open_first(struct counts_file *file, const char *name, struct byte_span bytes,
                                              struct byte_span *after);
/* Encodes the counts as a new entry, with copies of the labels. `entry->frame` is not read. */
void counts_file_add(struct counts_file *file, const struct counts_entry *entry, const struct counts *counts);
/* The same, but it empties the counts before it compresses them, so that the two do not need memory at once. */
void counts_file_take(struct counts_file *file, const struct counts_entry *entry, struct counts *counts);
/* Copies an entry of another file, with its frame as it is. */
void counts_file_copy(struct counts_file *file, const struct counts_entry *entry);
/* Appends the file. Equal counts give equal bytes, in whatever order they were added up. */
void counts_file_write(const struct counts_file *file, struct buffer *bytes);
/* Appends only its first frame, for a caller that writes the entries' compressed frames itself. */
void counts_file_write_index(const struct counts_file *file, struct buffer *bytes);
void counts_file_deinit(struct counts_file *file);

/* Adds up many entries, much faster than counts_absorb() would. One thread uses it at a time. */
struct counts_sum;

/* Zero is the default. */
struct counts_sum_options {
    bool keeps_paths, keeps_call_stacks;
    bool keeps_callers; /* without keeps_call_stacks: of timer samples, each pair of neighbouring frames as a stack */
    bool skips_call_pairs; /* for views, which would take them for stacks */
    bool skips_off_cpu;    /* but for its series, as without counts_request.keeps_off_cpu */
    bool forgets_pids;     /* of call stacks, which would else grow with every process of a fleet */
    bool shelves_places;   /* see shelf.h */
    bool totals_only;      /* modules, series and the tallies' totals, without places: for listings */
    struct spill *spill;   /* for the shelves, or NULL; it must outlive the counts */
};

struct counts_sum *counts_sum_create(const struct counts_sum_options *options);
/* Adds the entry `times` times, its CPU time too; sums saturate. After an error, nothing of it has been added. */
MUST_USE struct error *counts_sum_add(struct counts_sum *sum, const struct counts_file *file,
                                      const struct counts_entry *entry, uint64_t times);
/* The modules of the tallies of the entry that was just added, by number; NULL after the last. */
const struct module *counts_sum_sampled_module(const struct counts_sum *sum, size_t number);
/* Adds the result to `counts` as counts_absorb() does, and leaves the sum empty. */
void counts_sum_finish(struct counts_sum *sum, struct counts *counts);
void counts_sum_destroy(struct counts_sum *sum);
