/* Compiled with and without FIRST, it gives two units that each have a static step().
 */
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
    for (unsigned i = 0; i < 30; i++)
        step(i);
    for (unsigned i = 0; i < 50; i++)
        other_unit(i);
    return 0;
}
#else
void other_unit(unsigned x)
{
    step(x + 1);
    sink = x;
}
#endif
