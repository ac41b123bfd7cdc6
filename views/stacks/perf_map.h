/* Names for JIT code, from the /tmp/perf-PID.map files that runtimes write: "START SIZE NAME" a line, in hex. */
#pragma once

#include "base/input.h"
#include "base/interner.h"

struct jit_place {
    uint64_t pid, address;
    const char *name; /* or NULL */
};

/* All zeros is empty. Put the places that need names, then read. */
struct perf_maps {
    MAP(struct jit_place) places;
    struct interner names;
};

/* Reads the file of each process that has one, below `symfs` first if that is not NULL. Faults become warnings. */
void perf_maps_read(struct perf_maps *maps, const char *symfs, struct warnings *warnings);
/* Names places that are sorted by address. Where lines overlap the last one holds, since code gets replaced. */
MUST_USE struct error *perf_map_parse(struct input *input, struct jit_place *places, size_t count,
                                      struct interner *names, uint64_t *bad_lines);
void perf_maps_deinit(struct perf_maps *maps);
