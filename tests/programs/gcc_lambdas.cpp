// For GCC's profiles: inlined lambdas, which have no symbol and share the name operator().
#include <cstdlib>

volatile unsigned sink;

inline void touch(unsigned value)
{
    sink = sink + value;
}

int main(int count, char **arguments)
{
    unsigned rounds = count > 1 ? static_cast<unsigned>(std::strtoul(arguments[1], nullptr, 10)) : 0;
    auto flip = [](unsigned value) { sink = sink ^ value; };
    auto lower = [](unsigned value) { sink = sink - value; };
    for (unsigned i = 0; i < rounds; i++) {
        flip(i);
        touch(i);
        lower(i);
    }
    return 0;
}
