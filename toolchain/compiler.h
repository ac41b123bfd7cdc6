/* Which compiler a command stands for. */
#pragma once

#include "base/error.h"

enum compiler_family {
    COMPILER_CLANG,
    COMPILER_GCC,
    COMPILER_RUSTC,
};

struct compiler {
    const char *command; /* borrowed */
    enum compiler_family family;
    unsigned version; /* the major one; for rustc, that of its LLVM */
};

/*
 * Asks the command, which may be a name, a path or words such as "ccache clang", for its --version. A bare "clang"
 * or "clang++" that is not installed stands for the reference version, so that flags can be made for another machine.
 * A compiler that is too old is an error.
 */
MUST_USE struct error *compiler_identify(const char *command, struct compiler *compiler);
/* Whether a rustc takes the option, in this environment. Its version does not tell: RUSTC_BOOTSTRAP has a say. */
bool compiler_rustc_accepts(const struct compiler *compiler, const char *option);
