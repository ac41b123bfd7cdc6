/*
 * Keeps the code pages that traces have run, so that a pause need not read them again. Whether they were still current
 * is checked after the pause. All zeros is empty.
 */
#pragma once

#include "base/macros.h"

#include <sys/types.h>

enum {
    CODE_PAGE_SLOTS = 256,
    CODE_PAGE_SIZE = 4096
};

struct kept_page {
    uint64_t address;
    pid_t process;
    bool was_used; /* since the last check */
    bool changes;  /* so it is read each time */
};

struct code_pages {
    pid_t process; /* whose pages are asked for; the caller sets it before a trace */
    struct kept_page pages[CODE_PAGE_SLOTS];
    uint8_t bytes[CODE_PAGE_SLOTS][CODE_PAGE_SIZE];
};

struct memory_view;

/* Copies the page out if it is kept. */
bool code_pages_read(struct code_pages *kept, uint64_t address, void *bytes);
/* After a trace: false if a kept page that it used has changed, so that the trace is void. Keeps the view's new code.
 */
bool code_pages_confirm(struct code_pages *kept, const struct memory_view *view);
