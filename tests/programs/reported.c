/* Recursion, an inlined function, and data in every kind of place. Each page that it touches is one page fault. */
#include <stdlib.h>
#include <string.h>

enum {
    PAGE = 4096
};

_Alignas(PAGE) volatile char big_table[96 * PAGE];
static _Alignas(PAGE) volatile char small_table[32 * PAGE];
const int constants[64] = {1, 2, 3};
static volatile unsigned long sink;

static inline __attribute__((always_inline)) void touch(volatile char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i += PAGE)
        bytes[i] = 1;
}

__attribute__((noinline)) void leaf(unsigned long rounds)
{
    for (unsigned long i = 0; i < rounds; i++)
        sink += i;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
__attribute__((noinline)) void descend(int depth)
{
    if (depth)
        descend(depth - 1);
    else
        leaf(30000000);
    for (unsigned long i = 0; i < 4000000; i++)
        sink += i;
}

int main(void)
{
    volatile char on_stack[48 * PAGE];
    char *small = malloc((size_t)24 * PAGE), *large = malloc((size_t)200 * PAGE);
    touch(big_table, sizeof big_table);
    touch(small_table, sizeof small_table);
    touch(on_stack, sizeof on_stack);
    touch(small, (size_t)24 * PAGE);
    touch(large, (size_t)200 * PAGE);
    free(small);
    free(large);
    descend(3);
    return 0;
}
