/* The inside of a binary, for the files of this folder only. */
#pragma once

#include "binary/binary.h"

#include <gelf.h>
#include <pthread.h>
#include <stdatomic.h>

/* Machine code that the file holds. */
struct code_region {
    uint64_t start, end;
    uint64_t offset;
};
typedef VECTOR(struct code_region) code_regions;

struct section {
    const char *name;
    GElf_Shdr header;
};

struct symbol_entry {
    struct symbol symbol;
    const struct symbol_entry *outer; /* an earlier symbol that covers this one's start */
    uint64_t reach;                   /* the highest end of this symbol and all before it */
    uint8_t rank;                     /* among aliases, the lowest is kept */
};

/* Sorted on first use, since many binaries are opened only to be identified. */
struct symbol_table {
    Elf_Data *entries; /* NULL if there is no table */
    size_t count;
    struct byte_span names;
    pthread_mutex_t lock;
    atomic_bool ready;
    VECTOR(struct symbol_entry) sorted;
};

struct binary {
    char *path;
    int descriptor;
    Elf *elf;
    struct byte_span image;
    struct build_id build_id;
    uint16_t machine;
    bool is_kernel_module;
    VECTOR(struct section) sections;
    code_regions segments; /* the executable ones */
    code_regions code;     /* executable sections, else segments; sorted */
    struct symbol_table *symbols;
    struct binary_options options;
    struct binary *debug; /* the separate debug file, if one is in use */
    string_vector offered_packages, offered_parts;
};

/* Opens the path unless there is a descriptor. Looks for no debug file. */
MUST_USE struct error *binary_open_alone(int descriptor, const char *path, struct binary **binary);
/* For an ELF file in memory, which must outlive it, and of which only the sections and symbols are read. */
MUST_USE struct error *binary_open_symbols(void *image, size_t size, const char *name, struct binary **binary);
/* Warns of the files that it had to pass over, unless it found the right one. */
void binary_find_debug_file(struct binary *binary);

static inline bool binary_image_holds(const struct binary *binary, uint64_t offset, uint64_t size)
{
    return offset <= binary->image.size && size <= binary->image.size - offset;
}

const struct section *binary_section(const struct binary *binary, const char *name);
/* As stored. Size 0 if the file does not hold them. */
struct byte_span binary_section_bytes(const struct binary *binary, const struct section *section);

/* Linkers point the debug info of code that they discarded at 0, -1, -2, or another place outside the code. */
static inline bool binary_kept_code_at(const struct binary *binary, uint64_t address)
{
    return address != 0 && VECTOR_RANGE_AT(&binary->code, address);
}

struct symbol_table *symbol_table_create(const struct binary *binary);
/* The name, or NULL unless the entry defines something. */
const char *symbol_table_read(const struct symbol_table *table, size_t index, GElf_Sym *entry);
/*
 * The function at an address in the code of `binary`, which must always be the same; or NULL. Narrows a range around
 * the address to that function, or else to the gap between two.
 */
const struct symbol *symbol_table_narrow(struct symbol_table *table, const struct binary *binary, uint64_t address,
                                         uint64_t *start, uint64_t *end);
void symbol_table_destroy(struct symbol_table *table);
