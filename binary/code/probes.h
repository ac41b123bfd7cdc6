/*
 * Pseudo probes: numbered marks that clang leaves on blocks and calls, in .pseudo_probe and .pseudo_probe_desc.
 * Both encodings are read: addresses that run on from probe to probe (clang 14), and offsets from symbols (later).
 */
#pragma once

#include "base/arena.h"
#include "base/map.h"
#include "binary/dwarf/source_map.h"

enum {
    PROBE_ENTRY_ID = 1 /* the probe of a function's first block */
};

enum probe_kind {
    PROBE_BLOCK,
    PROBE_INDIRECT_CALL,
    PROBE_DIRECT_CALL,
};

/* A function of the source, with or without code of its own. */
struct probe_descriptor {
    uint64_t guid, unused_key; /* the GUID is md5_low_64() of the name */
    uint64_t checksum;         /* of its control flow before optimization */
    const char *name;
};

/*
 * A function, or one inlined copy of one. Following `caller` gives a probe's inline context, innermost first.
 * Each part of a split function has a tree of its own.
 */
struct probe_frame {
    const struct probe_descriptor *function;
    const struct probe_frame *caller; /* NULL unless inlined */
    uint32_t call_id;                 /* the probe of the inlined call, in the caller */
    uint32_t depth;                   /* how many callers it has; at most SOURCE_MOST_INLINE_DEPTH */
    uint32_t probe_count;             /* its own; 0 if all of its code was optimized away or is in its callees */
    const struct probe_frame *first_callee, *next_sibling;
};

/* Optimization can copy a probe to several addresses, and put several at one. */
struct probe {
    uint64_t address;
    const struct probe_frame *frame;
    uint32_t id;
    uint32_t discriminator; /* 0 but in flow-sensitive builds */
    enum probe_kind kind;
    uint32_t order; /* as stored */
};

struct probe_span {
    const struct probe *items;
    size_t count;
};

/* All zeros is empty. Once read, it is safe to use from many threads, and does not depend on the binary. */
struct probes {
    MAP(struct probe_descriptor) descriptors;     /* all of the binary's */
    VECTOR(const struct probe_frame *) functions; /* the roots of the trees, as stored */
    VECTOR(struct probe) list;                    /* sorted by address, then as stored */
    size_t unplaced;                              /* trees left out for want of their symbol or descriptor */
    struct arena arena;
};

/* In the binary itself or in its separate debug file. */
bool binary_has_probes(const struct binary *binary);

/* These two start from all zeros. Call probes_deinit() even after a failure. */
MUST_USE struct error *probes_read_descriptors(struct probes *probes, const struct binary *binary);
/* Keeps only the trees that have a probe in one of the ranges, which may be in any order and may overlap. */
MUST_USE struct error *probes_read_within(struct probes *probes, const struct binary *binary,
                                          const struct address_range *wanted, size_t count);
void probes_deinit(struct probes *probes);

/* These three give NULL if there is none. */
const struct probe_descriptor *probes_descriptor(const struct probes *probes, uint64_t guid);
const struct probe_descriptor *probes_descriptor_named(const struct probes *probes, const char *name);
/* Of the call or tail jump that starts at this address. */
const struct probe *probes_call_at(const struct probes *probes, uint64_t address);
/* From start up to, but not including, end. Use VECTOR_EACH on the result. */
struct probe_span probes_between(const struct probes *probes, uint64_t start, uint64_t end);
