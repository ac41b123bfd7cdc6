/* For GCC's profiles: a call on a line with no code of its own, and a generated action that calls its file's helper. */
#include <stdlib.h>

volatile unsigned sink, before, after;

static inline void touch(unsigned value)
{
    sink += value;
}

__attribute__((noinline)) void bare_call(unsigned value)
{
    touch(value);
    sink ^= 1;
}

#line 10 "grammar.y"
static inline void reduce(unsigned value)
{
    sink -= value;
}
#line 23 "gcc_shapes.c"

__attribute__((noinline)) void action(unsigned value)
{
#line 124 "grammar.y"
    before = value;
    reduce(value);
    after = value;
#line 31 "gcc_shapes.c"
}

int main(int count, char **arguments)
{
    unsigned rounds = count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 0;
    for (unsigned i = 0; i < rounds; i++) {
        bare_call(i);
        action(i);
    }
    return 0;
}
