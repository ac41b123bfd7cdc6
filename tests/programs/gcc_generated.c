/* For GCC's profiles: four equally hot actions whose lines are another file's, as in a generated parser. */
#include <stdlib.h>

volatile unsigned action_shift, action_reduce, action_skip, action_accept;

__attribute__((noinline)) void parse(unsigned rounds)
{
    for (unsigned i = 0; i < rounds; i++) {
        switch (i % 4) {
#line 100 "grammar.y"
        case 0:
            action_shift = i;
            break;
        case 1:
            action_reduce = i;
            break;
        case 2:
            action_skip = i;
            break;
        default:
            action_accept = i;
#line 23 "gcc_generated.c"
        }
    }
}

int main(int count, char **arguments)
{
    parse(count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 0);
    return 0;
}
