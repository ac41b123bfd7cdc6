/* .llvm_bb_addr_map: where clang put each of its machine basic blocks. Versions 0 (clang 14) to 5 (clang 22). */
#pragma once

#include "binary/binary.h"

struct mapped_block {
    uint64_t start, end; /* equal for an empty block */
    uint32_t id;         /* what a cluster file calls it */
    bool is_landing_pad, can_fall_through;
};

struct mapped_function {
    uint64_t entry;
    size_t first, count; /* its blocks, at least one, of which the first is the entry block */
};

/* All zeros is empty. */
struct block_map {
    VECTOR(struct mapped_function) functions;
    VECTOR(struct mapped_block) blocks;
    bool has_old_compiler; /* one that may be older than clang 18 */
};

/* Fails, with the flag to add, if the binary has no map. */
MUST_USE struct error *block_map_check_present(const struct binary *binary);
/* Call block_map_deinit() also after a failure. */
MUST_USE struct error *block_map_read(struct block_map *map, const struct binary *binary);

struct block_map_encoding {
    bool has_versions; /* the section's type tells */
    size_t address_size;
    unsigned oldest_clang; /* 0 if unknown */
};

/* Adds the functions of one section. */
MUST_USE struct error *block_map_parse(struct block_map *map, struct byte_span bytes,
                                       struct block_map_encoding encoding);
void block_map_deinit(struct block_map *map);
