/* Facts about one module of IR, from LLVM's own profile loader. */
#pragma once

#include "base/buffer.h"
#include "toolchain/check/check_facts.h"

struct module_traits {
    bool is_optimized;
    bool lacks_debug_info;
};

/*
 * Call it once, in a process that ends afterwards: LLVM's options are global, it may exit or crash, and nothing of it
 * is freed. `library` may be NULL. If `profile_path` is given, LLVM must be able to load that very file.
 */
MUST_USE struct error *check_module(struct check_facts *facts, const struct buffer *ir, const char *library,
                                    const char *profile_path, struct module_traits *traits);
