#include "base/arena.h"

#include "base/memory.h"

#include <string.h>

enum {
    FIRST_CHUNK_SIZE = 1024,
    LARGEST_CHUNK_SIZE = 64 * 1024
};

struct arena_chunk {
    struct arena_chunk *previous;
    size_t size;
    uint8_t bytes[];
};

void *arena_alloc(struct arena *arena, size_t size)
{
    size = add_saturating(size, 7) & ~(size_t)7;
    if (!arena->chunk || arena->chunk->size - arena->used < size) {
        size_t usual = arena->chunk ? MIN_OF(arena->chunk->size * 2, LARGEST_CHUNK_SIZE) : FIRST_CHUNK_SIZE;
        size_t chunk_size = MAX_OF(usual, size);
        struct arena_chunk *chunk = memory_zeroed(1, add_saturating(sizeof *chunk, chunk_size));
        chunk->previous = arena->chunk;
        chunk->size = chunk_size;
        *arena = (struct arena){.chunk = chunk};
    }
    arena->used += size;
    return arena->chunk->bytes + arena->used - size;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, size + 1);
    return size ? memcpy(copy, bytes, size) : copy;
}

const char *arena_string(struct arena *arena, const char *text)
{
    return arena_copy(arena, text, strlen(text));
}

void arena_deinit(struct arena *arena)
{
    while (arena->chunk) {
        struct arena_chunk *previous = arena->chunk->previous;
        free(arena->chunk);
        arena->chunk = previous;
    }
    arena->used = 0;
}
