/*
 * What people are shown of code that has no debug info: functions from Go's table, the symbols, .gnu_debugdata, the
 * PLT and .eh_frame, in that order. Some names are made up, so this is for views alone; profiles go by binary.h.
 */
#pragma once

#include "binary/dwarf/source_map.h"

struct code_names;

struct named_code {
    uint64_t start, end;
    const char *symbol; /* a function's own name, or NULL */
    const char *target; /* of a stub, or NULL */
    bool is_function;   /* otherwise it is all the code between two that are */
};

/* The binary must outlive it. Made-up names call the binary `file`. Damaged parts are left out with a warning. */
struct code_names *code_names_create(const struct binary *binary, const char *file, struct warnings *warnings);
void code_names_destroy(struct code_names *names);

/* The stretch around an address, which can be decoded from its start. False outside code. */
bool code_names_find(const struct code_names *names, uint64_t address, struct named_code *code);
/* Its symbol, or "puts@plt", or "[app 0x1140]"; NULL if it is no function. It lasts as long as `names`. */
const char *code_names_label(struct code_names *names, const struct named_code *code);

bool code_names_have_lines(const struct code_names *names);
/* Reads the lines of the function at an address, if there are any. */
void code_names_read_lines(struct code_names *names, uint64_t address);
/* NULL unless they were read. */
const struct source_function *code_names_source_at(const struct code_names *names, uint64_t address);
