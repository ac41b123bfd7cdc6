/* Three branches that are taken 90%, 10% and 50% of the time. The argument is the number of rounds, in tens. */
#include <stdlib.h>

static volatile unsigned sink;

/* Each arm does the same slow work itself, so that its share of the time is its share of the executions. */
#define WORK(factor) (sink = (sink * (factor) + 1) % divisor, sink = (sink * (factor) + 2) % divisor)

static volatile unsigned divisor = 1000003;

__attribute__((noinline)) void mostly(unsigned digit)
{
    if (digit != 3) {
        WORK(3);
        __asm__ volatile("# mostly, then");
    } else {
        WORK(5);
        __asm__ volatile("# mostly, else");
    }
}

__attribute__((noinline)) void seldom(unsigned digit)
{
    if (digit != 7) {
        WORK(3);
        __asm__ volatile("# seldom, then");
    } else {
        WORK(5);
        __asm__ volatile("# seldom, else");
    }
}

__attribute__((noinline)) void evenly(unsigned digit)
{
    if (digit != 1) {
        WORK(3);
        __asm__ volatile("# evenly, then");
    } else {
        WORK(5);
        __asm__ volatile("# evenly, else");
    }
}

int main(int argc, char **argv)
{
    unsigned long rounds = argc > 1 ? 10 * strtoul(argv[1], NULL, 10) : 0;
    for (unsigned long round = 0; round < rounds; round++) {
        unsigned digit = (unsigned)(round % 10);
        mostly(digit);
        seldom(digit ? 7 : 0);
        evenly(digit % 2);
    }
    return 0;
}
