/* The second file of gcc_main.c. */
static volatile unsigned sink;

__attribute__((noinline)) static unsigned step(unsigned value)
{
    sink += value;
    return value + 3;
}

unsigned other(unsigned value)
{
    return value % 2 ? step(value) ^ 5 : value;
}
