/* Many small allocations that end together. All zeros is an empty arena. Not safe across threads. */
#pragma once

#include "base/macros.h"

struct arena {
    struct arena_chunk *chunk;
    size_t used;
};

/* Zeroed, and aligned to 8 bytes. */
__attribute__((returns_nonnull)) void *arena_alloc(struct arena *arena, size_t size);
/* A copy with a NUL after it. */
__attribute__((returns_nonnull)) void *arena_copy(struct arena *arena, const void *bytes, size_t size);
const char *arena_string(struct arena *arena, const char *text);
void arena_deinit(struct arena *arena);
#define ARENA_NEW(arena, type) ((type *)arena_alloc(arena, sizeof(type)))
