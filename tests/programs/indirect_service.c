/* One indirect call goes to `often` three times and to `seldom` once. Most calls of `seldom` are direct. */
#include <stdio.h>

static volatile unsigned sink;

static inline __attribute__((always_inline)) unsigned work(unsigned x)
{
    volatile unsigned frame[20];
#pragma clang loop unroll(full)
    for (unsigned i = 0; i < 20; i++)
        frame[i] = x = x * x + i;
    return frame[x % 16];
}

#define WORKER(name)                                                                                                   \
    __attribute__((noinline)) unsigned name(unsigned x)                                                                \
    {                                                                                                                  \
        return work(x);                                                                                                \
    }

WORKER(often)
WORKER(seldom)
WORKER(elsewhere)

unsigned (*volatile table[])(unsigned) = {often, often, often, seldom}, (*volatile other)(unsigned) = elsewhere;

int main(void)
{
    printf("%p\n", (void *)&sink);
    fflush(stdout);
    for (unsigned i = 0;; i++) {
        sink = table[i % 4](work(sink));
        sink = seldom(sink);
        sink = other(sink);
    }
}
