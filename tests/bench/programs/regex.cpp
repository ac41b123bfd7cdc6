// Searches a server's log with Boost.Regex, a backtracking matcher, and masks the addresses in it.
#include "driver.h"

#define BOOST_REGEX_STANDALONE
#include <boost/regex.hpp>

static const char *const patterns[] = {
    R"re(^(\d+(?:\.\d+){3}) \[([^\]]+)\] "(GET|POST|PUT) ([^ ?"]+)(?:\?([^"]*))?" ([45]\d\d) (\d+))re",
    R"re([\w.+-]+@[\w-]+\.(?:com|org|net))re",
    R"re((?i)\b(error|timeout|denied)\b.*?$)re",
    R"re(\b(\w+) \1\b)re",
    R"re([?&](\w+)=([^&"]*))re",
    R"re(\b[A-Z][a-z]{2,}(?= [a-z]))re",
};

static uint64_t work(struct input input)
{
    const std::string log(input.bytes, input.size);
    uint64_t sum = 0;
    for (const char *pattern : patterns) {
        const boost::regex expression(pattern);
        for (boost::sregex_iterator match(log.begin(), log.end(), expression), end; match != end; ++match)
            for (const auto &group : *match)
                sum = checksum_add(sum, static_cast<uint64_t>(group.length()));
    }
    std::string masked = boost::regex_replace(log, boost::regex(R"re((\d+\.\d+)\.\d+\.\d+)re"), "$1.x.x");
    return checksum_add_bytes(sum, masked.data(), masked.size());
}
