/* flipping ROUNDS: in a first phase, one branch of work() is mostly taken and it calls early(); then both flip. */
#include <stdlib.h>

#ifndef LATE
#define LATE late
#endif

static volatile unsigned long sink;

__attribute__((noinline)) static unsigned long early(unsigned long value)
{
    return value * 3 + 1;
}

__attribute__((noinline)) static unsigned long LATE(unsigned long value)
{
    return value * 5 + 2;
}

__attribute__((noinline)) static void work(unsigned long rounds, unsigned long eighths,
                                           unsigned long (*call)(unsigned long))
{
    for (unsigned long i = 0, value = 0; i < rounds; i++) {
        if (i % 8 < eighths)
            sink = value;
        value = call(value);
    }
}

__attribute__((noinline)) static void run(unsigned long rounds)
{
    work(rounds, 1, early);
    work(rounds, 7, LATE);
    sink = 0;
}

int main(int argc, char **argv)
{
    run(argc > 1 ? strtoul(argv[1], NULL, 10) : 0);
    return 0;
}
