/* A twin in another unit. */
#include "twins.h"

static inline void step_of_seldom(unsigned n)
{
    sink += n;
}

KEPT void seldom(unsigned n)
{
    /* These comments
       move the loop. */
    for (unsigned i = 0; i < n; i++)
        step_of_seldom(i);
    sink = 0;
}
