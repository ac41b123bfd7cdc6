/* The names by which each release of GCC looks functions up. The caller frees them. */
#pragma once

#include "base/map.h"
#include "binary/dwarf/source_map.h"
#include "profile/consumer.h"

/*
 * Before 16, GCC ends a name at its first dot. Since then it cuts only what it adds after reading the profile, so that
 * f.isra.0 is f, and f._omp_fn.0 is a function of its own.
 */
char *gcc_name_of_symbol(const char *symbol, enum consumer consumer);
/* Of a frame of `function`: the outermost, or an inlined one. Empty if it has none. */
char *gcc_name_of_frame(const struct binary *binary, const struct source_function *function,
                        const struct source_frame *frame, enum consumer consumer);
/* Whether GCC made the symbol out of another function before it read the profile, as it does an OpenMP body. */
bool gcc_symbol_is_derived(const char *symbol);
/*
 * Changes this variant of a constructor or destructor to 2, which has the code. 1 is mostly its alias, and 4 is the
 * debug info's name for both.
 */
void gcc_name_base_variant(char *name, unsigned variant);
/*
 * Whether it is a constructor or destructor. GCC 16 inlines one under one of its names, and then looks for the counts
 * under another. Left out of its callers' counts, one that is not tiny is inlined later, and has its own by then.
 */
bool gcc_name_is_structor(const char *name);
/* The split-off part of a function, once inlined back, looks like a call of itself from its first line. */
bool gcc_frame_is_rejoined_part(const struct source_frame *frame);

/* The copy of a function that is not inlined, and so has a symbol. */
struct gcc_own_copy {
    uint64_t origin, unit_and_name;
    const struct source_function *function;
};

typedef MAP(struct gcc_own_copy) gcc_own_copies;

struct gcc_short_name {
    uint64_t name, unused_key;
    uint64_t definition;
    bool is_shared; /* by several definitions */
};

/*
 * In GCC's debug info, an inlined C++ function that other units cannot see has only a short name, such as "operator()".
 * This gives it its symbol where the binary has one.
 */
struct gcc_namer {
    const struct binary *binary;
    enum consumer consumer;
    gcc_own_copies own_copies;
    MAP(struct gcc_short_name) short_names;
};

void gcc_namer_init(struct gcc_namer *namer, const struct binary *binary, const struct source_map *map,
                    enum consumer consumer);
void gcc_namer_deinit(struct gcc_namer *namer);
char *gcc_namer_name(struct gcc_namer *namer, const struct source_function *function, const struct source_frame *frame);
/*
 * Once all frames have their names: whether an inlined function's counts may also stand alone under this one. GCC
 * before 16 tries the short name after the symbol. Later ones move such counts themselves.
 */
bool gcc_namer_finds_alone(const struct gcc_namer *namer, const char *name);
/* Whether it is such a short name. */
bool gcc_namer_is_short(const struct gcc_namer *namer, const char *name);
