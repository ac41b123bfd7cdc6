/* What a compiler's command line asks for. */
#pragma once

#include "base/vector.h"

struct invocation {
    string_vector sources; /* their base names */
    bool links, uses_lto;
};

/* The arguments follow the compiler's name, and end with NULL. Response files are read. */
struct invocation invocation_read(char *const *arguments);
void invocation_deinit(struct invocation *invocation);
/* Whether the argument has the linker drop debug info. */
bool argument_strips(const char *argument);
bool name_is_c_family_source(const char *name);
