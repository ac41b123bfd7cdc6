/* Recognizes by their bytes the small pieces of code that only pass a call on. */
#pragma once

#include "binary/binary.h"

/* The address after the endbr or bti that stands at this one, if one does. */
uint64_t stub_skip_landing_pad(const struct binary *binary, uint64_t address);
/* Where the function jumps, if that is all that it does. Else 0. */
uint64_t thunk_target_of(const struct binary *binary, const struct symbol *symbol);
/* The address of the return that leaves the x86-64 retpoline which starts here, or 0 if none does. */
uint64_t retpoline_return_of(const struct binary *binary, uint64_t address);
/* The same, from the address that its call leads to. */
uint64_t retpoline_return_after(const struct binary *binary, uint64_t address);
/* Whether the call of a thunk that stands for a return, as with GCC's -mfunction-return, leads here. */
bool return_thunk_ends_at(const struct binary *binary, uint64_t address);
