/* A program for hotfeed check. Its tests edit this text, so keep the marked lines. */
#include <stdio.h>
#include <stdlib.h>

static inline unsigned scramble(unsigned value)
{
    value ^= value >> 7;
    value *= 0x9e3779b1U;

    if (value % 5 == 0)
        value += value >> 3;
    return value;
}

__attribute__((noinline)) unsigned hot_loop(unsigned seed, unsigned rounds)
{
    unsigned sum = 0; /* first line */

    for (unsigned i = 0; i < rounds; i++) {
        seed = scramble(seed + i);

        if (seed & 8)
            sum += seed / 3;
        else
            sum ^= seed << 2;
    }
    return sum;
} /* last line */

__attribute__((noinline)) unsigned cool_loop(unsigned seed, unsigned rounds)
{
    while (rounds--)
        seed = seed * seed + rounds;
    return seed;
}

int main(int count, char **arguments)
{
    unsigned rounds = count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 1;
    unsigned sum = 0;
    for (unsigned i = 0; i < 8; i++)
        sum += hot_loop(i, rounds) + cool_loop(sum, rounds / 2);
    printf("%u\n", sum);
    return 0;
}
