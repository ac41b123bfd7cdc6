#include <stdio.h>
#include <stdlib.h>

extern "C" unsigned mix(unsigned state, unsigned index);
extern "C" unsigned idle(unsigned value);

int main(int count, char **arguments)
{
    unsigned long rounds = count > 1 ? strtoul(arguments[1], nullptr, 10) : idle(999);
    unsigned state = 1;
    for (unsigned index = 0; index < rounds; index++)
        state = mix(state, index);
    printf("%u\n", state);
}
