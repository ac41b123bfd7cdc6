/* Code that the optimizer reshapes, with known counts. Tests find lines by the comments that end them. */
#include <stdlib.h>

typedef int callback(unsigned value);

int threaded(unsigned round);
int merged(unsigned round, callback *call);
int never_called(unsigned value);

static volatile unsigned sink, even, odd;

__attribute__((noinline)) int threaded(unsigned round)
{
    int is_odd = 0;
    sink = round; /* first */
    if (round & 1) {
        odd = 1;
        is_odd = 1;
    } else {
        sink = even;
    }
    sink = 7; /* shared */
    if (is_odd)
        return (int)odd;
    even = sink;
    return 0;
}

int threaded_alias(unsigned round) __attribute__((alias("threaded")));

__attribute__((noinline)) static int called_target(unsigned value)
{
    return (int)(sink = value);
}

__attribute__((noinline)) int merged(unsigned round, callback *call)
{
    int result;
    if (round & 3)
        result = call(even * 5); /* often */
    else
        result = call(odd + sink); /* seldom */
    return result + 1;
}

int never_called(unsigned value)
{
    return (int)(value * sink);
}

#ifdef EDITED
int added_later(unsigned value);
int added_later(unsigned value)
{
    return (int)(value + sink);
}
#endif

int main(int count, char **arguments)
{
    callback *volatile call = called_target;
    unsigned long rounds = strtoul(arguments[count - 1], NULL, 10);
    for (unsigned round = 0; round < rounds; round++)
        sink = (unsigned)(threaded(round) + merged(round, call));
}
