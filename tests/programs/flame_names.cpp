// Spends its time in functions with mangled names, one of them inlined. Build it with frame pointers.
#include <cstdlib>

namespace shapes
{
volatile unsigned long sink;

[[gnu::always_inline]] inline void mix(unsigned long rounds)
{
    for (unsigned long i = 0; i < rounds; i++)
        sink = sink * 3 + i;
}

template <typename Item, int size> struct Grid {
    [[gnu::noinline]] static void fill(unsigned long rounds)
    {
        mix(rounds);
    }
};
} // namespace shapes

[[gnu::noinline]] static void descend(unsigned depth, unsigned long rounds)
{
    if (depth)
        descend(depth - 1, rounds);
    else
        shapes::Grid<char, 4>::fill(rounds);
    shapes::sink = depth;
}

int main(int count, char **words)
{
    for (unsigned depth = 0; count > 1 && depth < 4; depth++)
        descend(depth, std::strtoul(words[1], nullptr, 10));
}
