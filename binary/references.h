/* The ways to a function other than a direct call, found without decoding. Chance bytes may add some that are none. */
#pragma once

#include "base/map.h"
#include "binary/binary.h"

struct reference {
    uint64_t from, to;
    bool is_jump; /* else the address is taken: by code, in data, or for export */
};

typedef VECTOR(struct reference) references;

/* Adds those to the addresses that are the first keys of `wanted`. False if the machine's code cannot be searched. */
bool references_find(references *found, const struct binary *binary, const key_set *wanted);
