/* Which names in the debug info and in the symbol table stand for one function of the source. */
#pragma once

#include "base/input.h"

/* Without the suffixes of clones, parts and promoted copies. That of -funique-internal-linkage-names stays. */
struct byte_span symbol_stem(const char *name);
/* The identifier in a mangled name of internal linkage, which is all that GCC's debug info has. Else size 0. */
struct byte_span symbol_identifier(const char *symbol);
/* Whether they have one stem, or are variants of one constructor or destructor. */
bool symbols_are_one_function(const char *first, const char *second);
/* The same for a name from the debug info, which may be a plain one. */
bool symbol_has_name(const char *symbol, const char *name);
