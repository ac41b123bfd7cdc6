/* What tells one file from another that had the same path. */
#pragma once

#include "base/macros.h"

/* Either is 0 if unknown. A file system soon gives a deleted file's number to a new one, with another generation. */
struct inode {
    uint64_t number, generation;
};

struct inode inode_of_descriptor(int descriptor);

/* An unknown number matches nothing, and an unknown generation any. */
static inline bool inode_matches(struct inode a, struct inode b)
{
    return a.number && a.number == b.number && (!a.generation || !b.generation || a.generation == b.generation);
}
