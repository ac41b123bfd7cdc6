/* The bytes of the two pseudo-probe sections, apart from any ELF file. */
#pragma once

#include "binary/code/probes.h"

/* A symbol that probes may be counted from. Same-named ones are numbered in order of address. */
struct probe_anchor {
    uint64_t guid, number;
    uint64_t start, end;
    uint64_t namesakes, trees; /* in number 0: how many bear the name, and how many trees have started from it */
};
typedef MAP(struct probe_anchor) probe_anchors;

/* Call in order of address. */
void probe_anchors_add(probe_anchors *anchors, const char *name, uint64_t start, uint64_t end);

MUST_USE struct error *probe_descriptors_parse(struct probes *probes, struct byte_span section);
/* After all descriptors. Appends, unsorted, the trees that have a probe in the sorted and disjoint ranges. */
MUST_USE struct error *probe_trees_parse(struct probes *probes, struct byte_span section, probe_anchors *anchors,
                                         const struct address_range *wanted, size_t count);
