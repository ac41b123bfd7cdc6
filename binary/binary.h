/* An ELF file's identity, segments and symbols. Addresses are link-time addresses. Safe to read from many threads. */
#pragma once

#include "base/build_id.h"
#include "base/error.h"
#include "base/input.h"
#include "binary/inode.h"

struct binary;

/* A function in the symbol table. One without a size reaches to the next symbol or the end of its section. */
struct symbol {
    uint64_t start, end;
    const char *name;
    bool local;
    bool has_aliases; /* set by binary_symbol_at() */
};

/* Zero is the default. */
struct binary_options {
    struct warnings *warnings;
    const char *symfs;             /* a copy of the recorded machine's files, looked in first */
    string_list debug_directories; /* none stands for /usr/lib/debug; borrowed for as long as the binary lasts */
    const char *home;              /* the user's folder, which holds perf's build-ID cache */
    bool debuginfod;               /* whether to ask the servers in DEBUGINFOD_URLS for what is not found here */
    bool by_symbols;               /* functions are what the symbol table says, and debug info is not needed */
    bool stays_in_file;            /* no other file of this machine is sought; those that are offered are used */
};

/* Fails, naming what the file is instead, unless it is an ELF executable or shared library. */
MUST_USE struct error *binary_open(const char *path, const struct binary_options *options, struct binary **binary);
void binary_destroy(struct binary *binary);
/* Reads only the build ID, cheaply. Its size is 0 if there is none or the file is unreadable. */
struct build_id binary_read_build_id(const char *path);

/* Whether this is a separate debug file, which holds no code. binary_open() looks for a stripped binary's by itself. */
bool binary_is_debug_file(const struct binary *binary);
/* Takes debug info, and symbols if the binary has none, from that file. Fails if it is from another build. */
MUST_USE struct error *binary_use_debug_file(struct binary *binary, const char *path);
/* The same for a file that may be something else, which is then passed over. */
void binary_try_debug_file(struct binary *binary, const char *path);
/* The debug file that is in use, or NULL. */
const char *binary_debug_path(const struct binary *binary);
/* Name files to look in first: a .dwp file, and one that may be a .dwo file or dwz's supplement. */
void binary_offer_package(struct binary *binary, const char *path);
void binary_offer_part(struct binary *binary, const char *path);
/* The name of the debug file that was split off, or NULL. */
const char *binary_debug_link(const struct binary *binary);
/* The path, to be freed, of a binary from a .build-id tree or from debuginfod. NULL if there is none. */
char *binary_find_by_build_id(const struct build_id *id, const struct binary_options *options);

struct load_segment {
    uint64_t address, offset, size; /* the size in the file, never 0 */
    bool executable;
};
typedef VECTOR(struct load_segment) load_segments;

/* These read a file that is open already, and leave the descriptor to the caller. The path is only its name. */
MUST_USE struct error *binary_open_from(int descriptor, const char *path, const struct binary_options *options,
                                        struct binary **binary);
struct build_id binary_read_build_id_from(int descriptor);
load_segments binary_read_segments_from(int descriptor);

bool binary_goes_by_symbols(const struct binary *binary);
/* Whether it has debug info or, if it goes by symbols, a full symbol table. */
bool binary_describes_its_code(const struct binary *binary);
bool binary_has_symbol_table(const struct binary *binary);
const char *binary_path(const struct binary *binary);
const struct build_id *binary_build_id(const struct binary *binary);
/* Gives a binary that has no build ID one that stands in for it. */
void binary_assume_build_id(struct binary *binary, const struct build_id *id);
struct inode binary_inode(const struct binary *binary);
uint16_t binary_machine(const struct binary *binary); /* EM_* */
/* A module, or a kernel that is linked into the upper half of a 64-bit address space. */
bool binary_is_kernel(const struct binary *binary);
bool binary_is_kernel_module(const struct binary *binary);
/* The lowest address of code; for a kernel module, that of the start of its mapping. */
uint64_t binary_code_start(const struct binary *binary);

/* False unless the offset lies in an executable segment. */
bool binary_address_of_offset(const struct binary *binary, uint64_t offset, uint64_t *address);
/* The bytes from an address to the end of its executable section. Size 0 outside code. */
struct byte_span binary_code_at(const struct binary *binary, uint64_t address);

/* The function symbol that covers an address, or NULL. */
const struct symbol *binary_symbol_at(const struct binary *binary, uint64_t address);
typedef VECTOR(struct symbol) symbol_list;
/* Every symbol in code, with aliases and labels, by address. Sizes are as stored. The caller frees the vector. */
symbol_list binary_code_symbols(const struct binary *binary);
/* Every function symbol, with aliases, in the table's order. */
typedef void symbol_visitor(void *context, const struct symbol *symbol);
void binary_visit_functions(const struct binary *binary, symbol_visitor *visit, void *context);
/* Whether the symbol table defines this name, as code or data. */
bool binary_defines(const struct binary *binary, const char *name);
bool binary_symbol_address(const struct binary *binary, const char *name, uint64_t *address);
bool binary_has_section(const struct binary *binary, const char *name);
/*
 * The stretch of code around an address that can be decoded from its start: its symbol, else the gap between
 * symbols within its section (a PLT, stripped code). False outside code.
 */
bool binary_code_extent(const struct binary *binary, uint64_t address, uint64_t *start, uint64_t *end);
