/* Works out from the entries of .eh_frame where one instruction's function has its return address. */
#pragma once

#include "base/cursor.h"

struct return_rule {
    uint64_t base;  /* a register, by its DWARF number */
    int64_t offset; /* from there to the return address's slot */
    bool is_saved;  /* else `base` holds the address itself */
};

/*
 * The cursors hold a common entry and a function's, each from after its length and ID. The instruction lies `distance`
 * bytes after that function's start. False if it is beyond its end or in a signal's frame, or the rule is an
 * expression.
 */
bool return_rule_read(struct cursor common, struct cursor function, uint64_t distance, struct return_rule *rule);
