/* The symbols that Fedora, RHEL and Android leave in a stripped file: an ELF file in xz, in .gnu_debugdata. */
#pragma once

#include "base/buffer.h"
#include "binary/binary.h"

/* All zeros is empty. */
struct packed_symbols {
    struct buffer image;
    struct binary *file;
};

/* Call packed_symbols_deinit() also after a failure. */
MUST_USE struct error *packed_symbols_read(struct packed_symbols *symbols, struct byte_span section);
/* As symbol_table_narrow(). */
const struct symbol *packed_symbols_narrow(const struct packed_symbols *symbols, const struct binary *binary,
                                           uint64_t address, uint64_t *start, uint64_t *end);
void packed_symbols_deinit(struct packed_symbols *symbols);
