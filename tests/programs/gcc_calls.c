/* For GCC's profiles: a function too large for -O2 to inline, with a hot call and a call that never runs. */
#include <stdio.h>
#include <stdlib.h>

static volatile unsigned sink;

#define STIR(shift) (sink += (value >> (shift)) * sink)

unsigned stir(unsigned value)
{
    STIR(1), STIR(2), STIR(3), STIR(4), STIR(5), STIR(6);
    STIR(7), STIR(8), STIR(9), STIR(10), STIR(11), STIR(12);
    STIR(13), STIR(14), STIR(15), STIR(16), STIR(17), STIR(18);
    return value ^ sink;
}

__attribute__((noinline)) unsigned often(unsigned value)
{
    return stir(value) + 1;
}

__attribute__((noinline)) unsigned seldom(unsigned value)
{
    return stir(value) + 2;
}

__attribute__((noinline)) unsigned never(unsigned value)
{
    return stir(value) + 3;
}

int main(int count, char **arguments)
{
    unsigned rounds = count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 0, sum = 0;
    for (unsigned i = 0; i < rounds; i++) {
        sum += often(i);
        if (i % 4 == 0)
            sum += seldom(i);
    }
    printf("%u\n", count > 2 ? never(sum) : sum);
    return 0;
}
