/* What a compiler's command line asks for. */
#pragma once

#include "base/vector.h"

struct invocation {
    string_vector sources; /* their real paths */
    bool links, uses_lto, optimizes;
};

/* The arguments follow the compiler's name, and end with NULL. Response files are read. */
struct invocation invocation_read(char *const *arguments);
void invocation_deinit(struct invocation *invocation);
/* The argument, to be freed, without what has the linker drop debug info. NULL if nothing is left. */
char *argument_without_stripping(const char *argument);
/* Whether these arguments of `strip` ask for no more than to drop symbols and debug info in place. */
bool arguments_only_strip(char *const *arguments);
bool name_is_c_family_source(const char *name);
