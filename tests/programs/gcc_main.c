/* For GCC's profiles: an inlined call, a clone, an indirect call, and a static name that gcc_other.c also uses. */
#include <stdio.h>
#include <stdlib.h>

unsigned other(unsigned value);
static volatile unsigned sink;

static inline unsigned mix(unsigned value)
{
    if (value % 8 == 0)
        sink += value; /* one in eight */
    return value * 2654435761u;
}

__attribute__((noinline)) static unsigned step(unsigned value)
{
    if (value % 4 == 0)
        sink ^= value; /* one in four */
    return mix(value) + 1;
}

__attribute__((noinline)) static unsigned scaled(unsigned value, unsigned factor)
{
    sink += value;
    return value / factor;
}

static unsigned (*volatile callback)(unsigned) = other;

int main(int count, char **arguments)
{
    unsigned rounds = count > 1 ? (unsigned)atoi(arguments[1]) : 0, sum = 0;
    for (unsigned i = 0; i < rounds; i++) {
        sum += step(i);
        sum += scaled(i, 7);
        sum += callback(i);
    }
    printf("%u\n", sum);
    return 0;
}
