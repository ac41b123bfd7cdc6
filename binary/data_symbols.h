/* A binary's variables, at link-time addresses. The names last as long as the binary. */
#pragma once

#include "binary/binary.h"

struct loaded_range {
    uint64_t address, offset, file_size, memory_size;
    bool executable;
};

struct data_symbols {
    symbol_list objects; /* by address; of aliases and nested ones, only the outermost */
    VECTOR(struct loaded_range) segments;
};

void data_symbols_init(struct data_symbols *symbols, const struct binary *binary);
/* The address of the first byte of a mapping of code, which may start in the page before its segment. */
bool data_symbols_code_address(const struct data_symbols *symbols, uint64_t offset, uint64_t *address);
/* Whether the address is in the loaded binary, .bss included. */
bool data_symbols_cover(const struct data_symbols *symbols, uint64_t address);
void data_symbols_deinit(struct data_symbols *symbols);
