/* Built with -DLIBRARY this is a shared library, and without it the program that calls it and is called back. */
unsigned library_fold(unsigned count, unsigned (*step)(unsigned));

#ifdef LIBRARY

static volatile unsigned library_sink;

__attribute__((noinline)) unsigned library_mix(unsigned sum, unsigned x)
{
    if (x % 4 == 0)
        library_sink = sum;
    return sum * 31 + x;
}

unsigned library_fold(unsigned count, unsigned (*step)(unsigned))
{
    unsigned sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum = library_mix(sum, step(i));
    return sum;
}

#else

static volatile unsigned sink;

static unsigned program_step(unsigned x)
{
    if (x % 3 == 0)
        sink = x;
    return x + 1;
}

int main(void)
{
    for (unsigned round = 0; round < 5; round++)
        sink = library_fold(20 + round, program_step);
    return 0;
}

#endif
