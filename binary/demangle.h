/* C++ and Rust names as people write them. */
#pragma once

/* Without parameters, and to be freed. A name that is not mangled comes back as it is, but for clang's .__uniq.N and
 * .llvm.N. */
char *demangle(const char *name);
