/* Has what post-link profiles must name with care: namesakes, an alias, a space, and a hot path that clang takes for
 * rare. */
#include <stdio.h>
#include <stdlib.h>

unsigned other(unsigned value);
unsigned spaced(unsigned value) __asm__("with space");

static volatile unsigned sink;

__attribute__((noinline)) static unsigned helper(unsigned value)
{
    if (value % 3)
        sink = value;
    return value * 7 + 1;
}

__attribute__((noinline)) unsigned spaced(unsigned value)
{
    if (value % 5)
        sink = value;
    return value + 2;
}

__attribute__((noinline)) unsigned never_called(unsigned value)
{
    return sink + value;
}

__attribute__((noinline)) unsigned misjudged(unsigned value)
{
    if (__builtin_expect(value < 0xfffffff0, 0)) {
        sink = value;
        value = helper(value);
    } else {
        value = never_called(value);
        sink = 0;
    }
    for (unsigned i = 0; i < value % 4; i++)
        sink = sink + i;
    return value ^ value >> 3;
}

unsigned also_misjudged(unsigned value) __attribute__((alias("misjudged")));

int main(int count, char **words)
{
    unsigned long rounds = count > 1 ? strtoul(words[1], NULL, 10) : 200;
    unsigned sum = 0;
    for (unsigned i = 0; i < rounds; i++)
        sum += misjudged(i) + other(i) + spaced(i);
    printf("%u\n", sum);
    return 0;
}
