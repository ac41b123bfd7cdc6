/* A file without a name, for what may be too large for memory. Nothing is left of it after a kill. */
#pragma once

#include "base/error.h"
#include "base/input.h"

/* Where the folder is NULL or cannot be written, as in a read-only container, the file is in memory. */
MUST_USE struct error *scratch_file_create(const char *folder, int *descriptor);
MUST_USE struct error *scratch_file_write(int descriptor, uint64_t offset, const void *bytes, size_t size);
MUST_USE struct error *scratch_file_read(int descriptor, uint64_t offset, void *bytes, size_t size);
/* For reading. The mapping outlasts the descriptor. */
MUST_USE struct error *scratch_file_map(int descriptor, struct byte_span *mapping);
/* Takes a part that has been read out of the process's memory. It can be read again. The mapping may be empty. */
void scratch_file_release(struct byte_span mapping, struct byte_span part);
void scratch_file_unmap(struct byte_span *mapping);
