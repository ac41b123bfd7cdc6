/* Each construct has one branch, whose arms are yes("NAME") and no("not NAME"). */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

void yes(const char *construct);
void no(const char *construct);
extern unsigned rounds; /* a multiple of 16, which the compiler must not know */

#ifdef __cplusplus
}
#endif

#define APART __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))
