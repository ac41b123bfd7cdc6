/* C++ and Rust names as people write them. */
#pragma once

/* Without parameters, and to be freed. A name that is not mangled comes back as it is, but for clang's .__uniq.N and
 * .llvm.N. */
char *demangle(const char *name);
/* The digit that tells the variants of a C++ constructor or destructor apart, as a number. 0 for any other name. */
unsigned demangle_structor_variant(const char *name);
