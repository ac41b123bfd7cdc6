unsigned scramble(unsigned value);

static volatile unsigned rare_events;

/* ThinLTO inlines its caller into another module, and so has to promote it. */
__attribute__((noinline)) static unsigned fold(unsigned value)
{
    if (value % 64 == 0)
        rare_events = rare_events + value;
    return (value >> 3) ^ (value * 31);
}

unsigned mix(unsigned state, unsigned index)
{
    unsigned value = fold(state + index);
    if (index % 8 == 0)
        value = scramble(value);
    return value;
}
