/* The head of a common entry (CIE) in .eh_frame, which says how to read the entries of the functions that share it. */
#pragma once

#include "base/cursor.h"

struct common_entry {
    uint64_t code_factor, data_factor, return_register;
    uint8_t pointer_encoding;
    bool has_augmentation;
};

/*
 * Reads from the version up to the instructions. Fails for what it does not know, and for a signal's trampoline, whose
 * entry starts one byte early, within another instruction.
 */
bool common_entry_read(struct cursor *cursor, size_t address_size, struct common_entry *entry);
/* The number as it is stored: the caller adds the base that the encoding names. */
uint64_t encoded_pointer_read(struct cursor *cursor, uint8_t encoding, size_t address_size);
