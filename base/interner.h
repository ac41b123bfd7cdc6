/* Keeps one copy of each distinct byte string, numbered from 0. All zeros is empty. Not safe across threads. */
#pragma once

#include "base/arena.h"
#include "base/map.h"

struct interned {
    uint64_t hash, collision;
    const void *bytes; /* stable, aligned to 8 bytes, and followed by a NUL */
    size_t size;
};

struct interner {
    MAP(struct interned) entries; /* in order of their numbers */
    struct arena arena;
};

uint64_t hash_bytes(const void *bytes, size_t size);

size_t interner_add(struct interner *interner, const void *bytes, size_t size);
/* The number, or SIZE_MAX if these bytes were never added. */
size_t interner_find(const struct interner *interner, const void *bytes, size_t size);
/* The one copy of this text: equal texts give equal pointers. */
const char *interner_string(struct interner *interner, const char *text);
void interner_deinit(struct interner *interner);
