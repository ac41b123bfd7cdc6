/* Edits to a linkage name, in the Itanium C++ ABI, that follow edits to the function's declaration. */
#pragma once

#include "base/macros.h"

/* Whether the name is that of a function with this identifier, in whatever scope. */
bool mangled_name_has(const char *name, const char *identifier);
/* The last word of the function's own name, mangled or not: "operator" for any operator. To be freed. */
char *mangled_name_identifier(const char *name);
/* These two return a new name, which the caller frees, or NULL if it cannot be worked out. */
char *mangled_name_rename(const char *name, const char *identifier, const char *new_identifier);
/*
 * `declaration` is the parameter as written, such as "const size_t count = 0". Only arithmetic types can be added: any
 * other needs the compiler's knowledge of scopes and typedefs.
 */
char *mangled_name_add_parameter(const char *name, size_t index, const char *declaration);
