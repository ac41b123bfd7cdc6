/*
 * What a binary that BOLT has rewritten says of its original. With -enable-bat, BOLT adds an address map, which gives
 * each block and branch of the new code its offset in the original function. It names no function: symbols do that.
 */
#pragma once

#include "binary/binary.h"

struct bolt_anchor {
    uint64_t address;
    uint32_t original_offset;
    bool starts_block;
};

/* A rewritten function, or a cold part of one. */
struct bolt_part {
    uint64_t start, end;
    uint64_t function; /* the start of its hot part */
};

/* All zeros is empty. Code outside the parts is where it was. */
struct bolt_map {
    VECTOR(struct bolt_part) parts;     /* sorted */
    VECTOR(struct bolt_anchor) anchors; /* sorted; each part starts with one */
};

bool binary_is_from_bolt(const struct binary *binary);
/* From the build ID of an original that of its rewrite, and back. */
struct build_id bolt_other_build_id(const struct build_id *id);
bool bolt_is_rewrite_of(const struct binary *rewritten, const struct binary *original);
/* The arguments that BOLT was run with, among which is the original's path. */
string_vector bolt_arguments(const struct binary *rewritten);
/* Whether those turn on an option, which is named without dashes. */
bool bolt_ran_with(const struct binary *rewritten, const char *option);

/* Fails, with a remedy, if there is no map or it cannot be used. Call bolt_map_deinit() also then. */
MUST_USE struct error *bolt_map_read(struct bolt_map *map, const struct binary *rewritten);
/* The last anchor up to an address within a part. */
const struct bolt_anchor *bolt_map_anchor_at(const struct bolt_map *map, uint64_t address);
void bolt_map_deinit(struct bolt_map *map);
