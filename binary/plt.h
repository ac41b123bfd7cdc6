/* The stubs through which a binary calls other binaries. */
#pragma once

#include "base/map.h"
#include "binary/binary.h"

struct plt_stub {
    uint64_t start, end;
    const char *target; /* the symbol that it leads to */
};

typedef VECTOR(struct plt_stub) plt_stubs;

/* Sorted. Empty except on x86-64. */
plt_stubs plt_find_stubs(const struct binary *binary);
/* Also AArch64's, and those that lead to the binary's own indirect functions, as libc's do. Sorted. */
plt_stubs plt_find_all_stubs(const struct binary *binary);
/* On any architecture. */
bool plt_holds(const struct binary *binary, uint64_t address);

/* A place in the GOT that the dynamic linker fills. */
struct plt_slot {
    uint64_t address, unused_key;
    const char *symbol;
};
typedef MAP(struct plt_slot) plt_slots;

plt_slots plt_find_slots(const struct binary *binary);
/* The symbol that the instruction calls or jumps to through its slot, as with -fno-plt. Else NULL. */
const char *plt_slot_called_at(const plt_slots *slots, const struct binary *binary, uint64_t address);
