/* A loop with a biased branch, and a rare call that a profile shows to be cold. */
unsigned work(unsigned rounds);

static volatile unsigned sink;

__attribute__((noinline)) static unsigned rare(unsigned state)
{
    sink = state;
    return state * 7 + 1;
}

unsigned work(unsigned rounds)
{
    unsigned state = 1;
    for (unsigned i = 0; i < rounds; i++) {
        if (i % 1024 == 0)
            state = rare(state);
        state = state * 1664525 + 1013904223;
        if (state >> 29)
            sink = i;
    }
    return state;
}
