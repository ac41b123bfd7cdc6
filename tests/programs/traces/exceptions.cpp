// Throws through frames with destructors, until it is ended.
#include <stdexcept>
#include <string>

static volatile size_t sink;

__attribute__((noinline)) static size_t descend(size_t depth)
{
    std::string text(20 + depth, 'x');
    if (depth == 0)
        throw std::runtime_error(text);
    return descend(depth - 1) + text.size();
}

int main()
{
    for (size_t i = 0;; i++) {
        try {
            sink = descend(i % 4);
        } catch (const std::exception &error) {
            sink = static_cast<unsigned char>(error.what()[0]);
        }
    }
}
