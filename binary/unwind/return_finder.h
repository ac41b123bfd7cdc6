/*
 * Finds only the caller of the function that a thread is in. It reads the few bytes of .eh_frame that describe that
 * function from the file each time, so its memory does not follow the file's size as an unwind_table's does.
 */
#pragma once

#include "binary/unwind/unwind_stack.h"

struct found_return {
    uint64_t address;
    uint64_t function; /* an offset in the sampled function: that of its start, if the file has .eh_frame_hdr */
};

struct return_finder;

/* Takes the descriptor over, which may be -1. NULL unless it is a 64-bit ELF file. */
struct return_finder *return_finder_create(int descriptor);
/* The thread is at this offset in the file. It never guesses: without a plain rule, it returns false. */
bool return_finder_find(struct return_finder *finder, const struct unwind_state *state, uint64_t offset,
                        struct found_return *found);
/* Whether a direct call to the file's own code ends at this offset. */
bool return_finder_follows_direct_call(const struct return_finder *finder, uint64_t offset);
void return_finder_destroy(struct return_finder *finder);
