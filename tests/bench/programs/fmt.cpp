// Formats messages with {fmt}, from patterns that are known only at run time.
// A line of the input is: INTEGER REAL WORD PATTERN
#include "driver.h"

#define FMT_HEADER_ONLY
#include <fmt/format.h>
#include <string_view>
#include <vector>

struct Message {
    long integer;
    double real;
    std::string_view word, pattern;
};

static std::vector<Message> read_messages(const char *line)
{
    std::vector<Message> messages;
    for (const char *end; (end = strchr(line, '\n')); line = end + 1) {
        char *at;
        long integer = strtol(line, &at, 10);
        double real = strtod(at, &at);
        size_t length = strcspn(++at, " ");
        messages.push_back({integer, real, {at, length}, {at + length, static_cast<size_t>(end - at) - length}});
    }
    return messages;
}

static uint64_t work(struct input input)
{
    constexpr int VARIANTS = 20;
    const std::vector<Message> messages = read_messages(input.bytes);
    uint64_t sum = 0;
    fmt::memory_buffer text;
    for (int factor = 1; factor <= VARIANTS; factor++) {
        text.clear();
        for (const Message &message : messages)
            fmt::format_to(std::back_inserter(text), fmt::runtime(message.pattern), message.integer * factor,
                           message.real * factor, message.word);
        sum = checksum_add_bytes(sum, text.data(), text.size());
    }
    return sum;
}
