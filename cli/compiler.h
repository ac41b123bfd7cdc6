/* Which compiler a command stands for. */
#pragma once

#include "base/error.h"

enum compiler_family {
    COMPILER_CLANG,
};

struct compiler {
    enum compiler_family family;
    unsigned version; /* the major one */
};

/*
 * Asks the command, which may be a name, a path or words such as "ccache clang", for its --version. A bare "clang"
 * or "clang++" that is not installed stands for the reference version, so that flags can be made for another machine.
 */
MUST_USE struct error *compiler_identify(const char *command, struct compiler *compiler);
