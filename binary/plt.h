/* The stubs through which an x86-64 binary calls other binaries. */
#pragma once

#include "binary/binary.h"

struct plt_stub {
    uint64_t start, end;
    const char *target; /* the symbol that it leads to */
};

typedef VECTOR(struct plt_stub) plt_stubs;

/* Sorted. Empty for other architectures. */
plt_stubs plt_find_stubs(const struct binary *binary);
