/* Compiled with and without FIRST, it gives two units that each have a static step(). With ALONE it is one that spins.
 */
#ifdef ALONE
#define ROUNDS 40000000
#else
#define ROUNDS 30
#endif

static volatile unsigned sink;

__attribute__((noinline)) static void step(unsigned x)
{
    if (x % 3)
        sink = sink * x + 1;
}

void other_unit(unsigned x);

#ifdef FIRST
int main(void)
{
    for (unsigned i = 0; i < ROUNDS; i++)
        step(i);
#ifndef ALONE
    for (unsigned i = 0; i < 50; i++)
        other_unit(i);
#endif
    return 0;
}
#else
void other_unit(unsigned x)
{
    step(x + 1);
    sink = x;
}
#endif
