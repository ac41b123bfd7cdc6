/* One indirect call goes to `often` three times and to `seldom` once. Most calls of `seldom` are direct. */
#include <stdio.h>

static volatile unsigned sink;

/* Each product waits for the one before, so every call takes the same time. The array gives the function a frame. */
static inline __attribute__((always_inline)) unsigned work(unsigned x)
{
    volatile unsigned frame[64];
#pragma clang loop unroll(full)
    for (unsigned i = 0; i < 100; i++)
        x = x * x + 1;
    frame[x % 64] = x;
    return x;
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
