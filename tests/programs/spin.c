/* Works for as many rounds as its first argument says, then exits with its second. NAME names the hot function. */
#include <stdio.h>
#include <stdlib.h>

#ifndef NAME
#define NAME churn
#endif

__attribute__((noinline)) unsigned NAME(unsigned state)
{
#ifdef OTHER_CODE
    state = state * state / (state % 1000 + 3) + 0x1234567;
#endif
    for (int i = 0; i < 7; i++)
        state = state % 3 ? state * 2654435761u + 1 : state / 3 + (unsigned)rand();
    return state;
}

int main(int argc, char **argv)
{
    unsigned state = 1;
    for (long left = strtol(argv[1], NULL, 10); left > 0; left--)
        state = NAME(state);
    printf("%u\n", state);
    return argc > 2 ? (int)strtol(argv[2], NULL, 10) : 0;
}
