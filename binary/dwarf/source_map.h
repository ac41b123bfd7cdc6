/* The source map: from address intervals to line, discriminator and inline frame, for chosen functions only. */
#pragma once

#include "binary/binary.h"

enum {
    SOURCE_MOST_INLINE_DEPTH = 900
};

struct address_range {
    uint64_t start, end;
};

/* A function, or one inlined copy of a function. */
struct source_frame {
    const struct source_frame *caller; /* NULL unless inlined */
    const char *name;                  /* linkage name, else plain name, else "" */
    const char *plain_name;            /* as the source spells it, or NULL */
    const char *file;                  /* where it is declared; NULL if unknown */
    const char *home_unit;             /* the name of the other unit that LTO took it from, or NULL */
    uint64_t origin;                   /* the same for all copies of a function within a unit; 0 if it has one */
    uint32_t declaration_line;
    bool name_is_symbol;   /* a plain name in C++ is none */
    bool has_asm_label;    /* the source chose the linkage name */
    const char *call_file; /* these four give the call site in the caller */
    uint32_t call_line, call_column, call_discriminator;
};

static inline size_t source_frame_depth(const struct source_frame *frame)
{
    size_t depth = 0;
    for (; frame->caller; frame = frame->caller)
        depth++;
    return depth;
}

struct source_interval {
    uint64_t start, end;
    const struct source_frame *frame; /* the innermost */
    const char *file;                 /* NULL if unknown: as in LLVM, code without a line-table row is on line 0 */
    uint32_t line, discriminator;     /* the discriminator as stored; line 0 is kept */
    uint64_t columns;                 /* of its rows, as source_column_bit() gives them */
};

/* Column 0 is none. */
static inline uint64_t source_column_bit(uint32_t column)
{
    return column ? UINT64_C(1) << column % 64 : 0;
}

/*
 * Where one copy of a statement begins. GCC keeps this place in the statement's own block, wherever its instructions
 * have been moved or merged, and even if none are left.
 */
struct source_statement {
    uint64_t address;
    const struct source_frame *frame;
    uint32_t line, column;
};

/* A function with code, as the debug info describes it. */
struct source_function {
    const struct source_frame *frame;
    uint64_t entry;                             /* where calls land, as against the start of a cold part */
    const char *producer;                       /* its unit's compiler; "" if unknown */
    const char *unit_name, *unit_directory;     /* the file that was compiled, and where; NULL if unknown */
    VECTOR(struct address_range) ranges;        /* sorted and disjoint */
    VECTOR(struct source_interval) intervals;   /* sorted and disjoint; they cover the ranges */
    VECTOR(struct source_statement) statements; /* sorted; only in code that GCC has optimized */
};

/* Code without a row in the line table stands on line 0. */
static inline struct source_interval source_interval_at(const struct source_function *source, uint64_t address)
{
    const struct source_interval *interval = VECTOR_RANGE_AT(&source->intervals, address);
    return interval ? *interval
                    : (struct source_interval){.start = address, .end = address + 1, .frame = source->frame};
}

struct source_map {
    VECTOR(struct source_function *) functions; /* sorted by entry */
    struct source_map_storage *storage;
};

bool binary_has_debug_info(const struct binary *binary);

/*
 * Describes each function that holds one of the sorted addresses, whole, and decodes no other unit. The result does
 * not depend on `jobs`, and its strings last until the map or the binary ends. Without debug info it is empty. A
 * unit that cannot be read is left out with a warning; inlining deeper than the limit is an error.
 */
MUST_USE struct error *source_map_build(struct source_map *map, const struct binary *binary, const uint64_t *addresses,
                                        size_t count, size_t jobs, struct warnings *warnings);
/*
 * Appends the name of every function with code, repeats included. The map describes none of them: it only keeps the
 * names alive.
 */
MUST_USE struct error *source_map_list_names(struct source_map *map, const struct binary *binary, size_t jobs,
                                             struct warnings *warnings, string_list *names);
/* NULL if no described function holds the address. */
const struct source_function *source_map_function_at(const struct source_map *map, uint64_t address);
/* Whether a function with debug info may hold the address, even if it was not asked for. */
bool source_map_may_describe(const struct source_map *map, uint64_t address);
void source_map_deinit(struct source_map *map);
