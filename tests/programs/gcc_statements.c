/* Lines that GCC 11 and 12 give one count, although they lie in several blocks or share instructions with others. */
static volatile unsigned sink, other_sink, limit = 3;

__attribute__((noinline)) static void touch(void)
{
    other_sink = 1;
}

__attribute__((noinline)) static void guarded(unsigned value)
{
    sink = value;
    /* clang-format off */
    if (value % 8 == 0) touch(); /* taken 1/8 */
    /* clang-format on */
    sink = 0;
}

__attribute__((noinline)) static void both(unsigned value)
{
    sink = value;
    if (value % 4 == 0 && limit > 1) /* taken 1/4 */
        touch();
    sink = 0;
}

__attribute__((noinline)) static void merged(unsigned value)
{
    if (value % 16 == 0) { /* taken 1/16 */
        other_sink = 7;
        sink = limit;
    } else {
        sink = limit;
    }
    other_sink = 0;
}

int main(void)
{
    for (unsigned i = 0; i < 320; i++) {
        guarded(i);
        both(i);
        merged(i);
    }
    return 0;
}
