/* A nameless temporary file for what would otherwise pile up in memory. Not safe across threads. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Set `folder`; the rest starts as zeros. The file is made when it is first needed. */
struct spill {
    const char *folder;
    int descriptor;
    bool is_open, has_failed;
    uint64_t size;
};

struct spilled {
    const struct spill *spill;
    uint64_t offset;
    size_t size;
};

/* False if the folder takes no more, and the caller must keep the bytes. */
MUST_USE bool spill_write(struct spill *spill, const struct buffer *bytes, struct spilled *spilled);
/* Replaces the content of `bytes`. */
MUST_USE struct error *spilled_read(const struct spilled *spilled, struct buffer *bytes);
void spill_deinit(struct spill *spill);
