#include "shared.h"

#include <stdlib.h>

/* With LONG, once this is discarded and moved to address 0, it seems to overlap the code of a PIE. */
int discarded(int value)
{
#ifdef LONG
    __asm__ volatile(".fill 20000, 1, 0x90");
#endif
    return walk(value, 9);
}

__attribute__((noinline)) int twin_one(int value)
{
    return value * 77 + 5;
}

__attribute__((noinline)) int twin_two(int value)
{
    return value * 77 + 5;
}

int other_work(int count)
{
    int sum = in_both_units(count);
    for (int i = 0; i < count; i++) {
        if (__builtin_expect(sum == 12345, 0))
            abort();
        sum += walk(i, count);
    }
    return sum;
}
