#pragma once

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noinline, noclone))
#endif
#ifndef LOCAL
#define LOCAL
#endif

__attribute__((visibility("hidden"))) extern volatile unsigned sink;

LOCAL void never(unsigned n);
LOCAL void often(unsigned n);
void seldom(unsigned n);
void leaf_of_idle(void);
void leaf_of_busy(void);
void idle(void);
void busy(void);
void pointed_at(void);
void like_pointed_at(void);
void unused(void);
