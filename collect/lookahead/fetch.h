/*
 * Finds the block to run next. A file's code hardly ever changes, so its blocks run on trust, and are compared with the
 * process's memory in one batch at the end. All other code is read before it runs.
 */
#pragma once

#include "collect/live/process_memory.h"
#include "collect/lookahead/block_cache.h"

enum {
    FETCH_REGIONS = 8,
    FETCH_MOST_TRUSTED = 4096,
    FETCH_PAGE_SLOTS = 512,
    FETCH_BATCH_BYTES = 128 << 10,
    FETCH_COMPARED_BYTES = 32, /* at once */
};

/* Adding the bias to an address gives its place. */
struct code_region {
    uint64_t start, size, bias;
    bool is_file;
};

/* The part of a page that holds trusted blocks. */
struct code_span {
    uint64_t start, end;
    const uint8_t *now; /* what the process has there */
};

struct fetcher {
    bool may_trust;
    size_t region_count, trusted_count, span_count;
    struct code_region region, regions[FETCH_REGIONS]; /* the last one, and those of this trace */
    uint16_t span_slots[FETCH_PAGE_SLOTS];             /* an index + 1, or 0 */
    struct code_span spans[FETCH_PAGE_SLOTS / 2];
    struct trusted_block {
        struct block *block;
        const uint8_t *bytes; /* with these two, the comparison need not wait for the block */
        uint16_t size;
        uint16_t offset; /* in its page */
        uint16_t span;
    } trusted[FETCH_MOST_TRUSTED];
    uint8_t batch[FETCH_BATCH_BYTES + FETCH_COMPARED_BYTES];
};

struct emulator;

void fetch_begin(struct fetcher *fetcher, bool may_trust);
/* The block at cpu.rip, which may be `guess`. NULL if the trace has ended. */
struct block *fetch_block(struct emulator *emulator, struct block *guess);
/* Whether all blocks that ran on trust are what the process has. No more are trusted in this trace. */
bool fetch_confirm(struct emulator *emulator);
