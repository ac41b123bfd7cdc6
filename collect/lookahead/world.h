/*
 * What the world gives a thread: the time, random numbers, and the kernel's data for the vDSO. A trace must be a
 * possible path and not the very one, so the recorder's own will do.
 */
#pragma once

#include "collect/lookahead/cpu_state.h"

enum {
    WORLD_PAGE_SIZE = 4096,
    WORLD_MOST_PAGES = 16
};

struct world {
    /* Leaves unknown what the thread itself will find otherwise, so that a trace can be checked against its steps. */
    bool is_withheld;
    uint64_t start_time;            /* the time-stamp counter at the trace's start */
    uint64_t data_start, data_size; /* of the target's vDSO; the size is 0 until the trace has needed them */
    uint32_t copied_pages;          /* a bit for each */
    uint8_t pages[WORLD_MOST_PAGES][WORLD_PAGE_SIZE];
};

struct emulator;

/* Once, before any other call. */
void world_find_vdso(void);
void world_begin(struct world *world);
/* After a load was refused: whether it was the vDSO's, of its data, which world_holds() from now on. */
bool world_adopts(struct emulator *emulator, uint64_t address);
/* False if the thread would fault there. */
bool world_load(struct world *world, uint64_t address, void *bytes, size_t size);

static inline bool world_holds(const struct world *world, uint64_t address)
{
    return address - world->data_start < world->data_size;
}
