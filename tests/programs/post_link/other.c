static volatile unsigned sink;

__attribute__((noinline)) static unsigned helper(unsigned value)
{
    for (unsigned i = 0; i < value % 3; i++)
        sink = i;
    return value / 2;
}

unsigned other(unsigned value)
{
    return helper(value) + 1;
}
