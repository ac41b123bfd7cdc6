/*
 * Twins: functions of the source that a linker or a compiler folded into one piece of code. The source map describes
 * only one of them. gold leaves the debug info of the others whole, lld keeps their lines but not the addresses in
 * their trees, and GCC keeps only their declarations.
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "binary/dwarf/statements.h"

/* A call, and whom the source calls there. */
struct named_call {
    uint64_t address; /* within the instruction; 0 if the linker dropped it */
    const char *callee;
};
typedef VECTOR(struct named_call) named_calls;

/* How much the debug info says of a twin. */
enum twin_detail {
    TWIN_UNDESCRIBED, /* as for a mere alias */
    TWIN_DECLARED,
    TWIN_HAS_LINES,
    TWIN_WHOLE,
    TWIN_APART, /* it seemed a thunk, but is a function of the source with a tail call */
};

/* A function, or a call that was inlined into it. */
struct twin_frame {
    const struct source_frame *frame;
    VECTOR(struct address_range) ranges;
};

struct twin {
    uint64_t entry; /* of the shared code */
    const char *symbol;
    uint64_t thunk; /* the address of a symbol that only jumps there, and is a twin even if undescribed; else 0 */

    /* The rest is found. */
    enum twin_detail detail;
    uint32_t distance;                /* from its declaration to its first line; the least is the best match */
    struct source_function source;    /* with what is missing taken from a whole twin; no frame if it is no twin */
    VECTOR(struct twin_frame) frames; /* in the order of the tree */
    marked_lines marked;              /* of one that has only lines */
    named_calls calls;
};
typedef VECTOR(struct twin) twin_vector;

/* All zeros is empty. */
struct twins {
    twin_vector list;  /* sorted by entry */
    u64_vector sites;  /* set by the caller, sorted: branches whose callees are wanted */
    named_calls calls; /* of the functions that hold those */
    struct source_map map;
    struct arena arena;
};

/* Lists the symbols that may be twins, among the functions of the map that have these entries. */
void twins_list(struct twins *twins, const struct binary *binary, const struct source_map *map, const key_set *entries);
/* Reads every unit if any twin is listed, since nothing tells which ones have twins. Sorts all calls by address. */
MUST_USE struct error *twins_describe(struct twins *twins, const struct binary *binary, size_t jobs);
void twins_deinit(struct twins *twins);
void twin_deinit(struct twin *twin);
