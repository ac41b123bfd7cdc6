/* The program that `hotfeed doctor --verify` records. It runs for the milliseconds of CPU time that it is given. */
#include "base/clock.h"

#include <stdlib.h>

#define ON_STEP(function, line) (void)0
#include "verify/workload/code.h"

enum {
    PASSES_PER_LOOK = 200 /* reading this clock is a system call */
};

int main(int argc, char **argv)
{
    uint64_t limit = argc > 1 ? strtoull(argv[1], NULL, 10) * (SECOND_NS / 1000) : 0;
    workload_pass();
    while (clock_nanoseconds(CLOCK_THREAD_CPUTIME_ID) < limit)
        for (int pass = 0; pass < PASSES_PER_LOOK; pass++)
            workload_pass();
    return EXIT_SUCCESS;
}
