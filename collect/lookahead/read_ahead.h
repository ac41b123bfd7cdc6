/* Notes which pages of files, such as tables and globals, the traces use often. A batch of those costs a third. */
#pragma once

#include "collect/live/process_memory.h"

enum {
    READ_AHEAD_MOST_PAGES = 48,
    READ_AHEAD_SLOTS = 256,
};

/* All zeros is ready. */
struct read_ahead {
    struct page_use {
        uint64_t address;
        uint16_t traces; /* a bit for each of the last ones that used it, the newest lowest */
    } pages[READ_AHEAD_SLOTS];
};

/* The page at this address has served the running trace. */
void read_ahead_note(struct read_ahead *ahead, uint64_t address);
/* Starts a trace, and lists the pages that are worth reading for it. Returns how many. */
size_t read_ahead_choose(struct read_ahead *ahead, struct process_memory *memory, size_t page_size,
                         struct iovec chosen[READ_AHEAD_MOST_PAGES]);
