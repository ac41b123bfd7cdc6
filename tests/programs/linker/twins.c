/* Functions with equal code on unlike lines. Of 40 rounds, `often` runs in 30, `seldom` in 10, and `never` in none. */
#include "twins.h"

volatile unsigned sink;

static inline void step_of_never(unsigned n)
{
    sink += n;
}

static inline void step_of_often(unsigned n)
{

    sink += n;
}

KEPT LOCAL void never(unsigned n)
{
    for (unsigned i = 0; i < n; i++)
        step_of_never(i);
    sink = 0;
}

KEPT LOCAL void often(unsigned n)
{

    for (unsigned i = 0; i < n; i++)
        step_of_often(i);

    sink = 0;
}

KEPT void leaf_of_idle(void)
{
    sink ^= 5;
}

KEPT void leaf_of_busy(void)
{
    sink ^= 5;
}

KEPT void idle(void)
{
    leaf_of_idle();
    sink = 1;
}

KEPT void busy(void)
{
    leaf_of_busy();
    sink = 1;
}

KEPT void pointed_at(void)
{
    sink *= 3;
}

KEPT void like_pointed_at(void)
{
    sink *= 3;
}

KEPT void unused(void)
{
    sink *= 11;
}

void (*volatile pointer)(void) = pointed_at;
volatile unsigned trips = 3, rounds = 40;

int main(int count, char **arguments)
{
    (void)arguments;
    if (count > 5) {
        never(trips);
        idle();
        like_pointed_at();
        unused();
    }
    for (unsigned i = 0; i < rounds; i++) {
        if (i % 4)
            often(trips);
        else
            seldom(trips);
        busy();
        pointer();
    }
    return 0;
}
