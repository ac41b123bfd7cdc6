/*
 * Text for llvm-profgen may say BUILD_ID:0xADDRESS, with the link-time address, in place of mmap lines. Each such
 * binary is given a part of the address space that no process can use, and a mapping there. All zeros is empty.
 */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "collect/sample.h"

struct prefixes {
    struct interner ids;
    size_t mapped_count;
    struct buffer line;
};

/* Replaces a line that has such addresses by one with plain addresses, which is valid until the next call. */
void prefixes_rewrite(struct prefixes *prefixes, char **line, size_t *length);
/* Gives the mapping of the next binary that has had none, if there is one. */
bool prefixes_next_mapping(struct prefixes *prefixes, struct record *record);
void prefixes_deinit(struct prefixes *prefixes);
