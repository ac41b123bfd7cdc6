// Parses a TOML document, and walks it.
#include "driver.h"

#ifdef __clang_analyzer__
#define TOML_HEADER_ONLY 0
#endif
#define TOML_ENABLE_FORMATTERS 0
#include <toml++/toml.h>

static uint64_t add_time(uint64_t sum, toml::time time)
{
    return checksum_add(sum, (time.hour * 60U + time.minute) * 60U + time.second + time.nanosecond);
}

static uint64_t add_date(uint64_t sum, toml::date date)
{
    return checksum_add(sum, (date.year * 12U + date.month) * 31U + date.day);
}

static uint64_t walk(uint64_t sum, const toml::node &node)
{
    switch (node.type()) {
    case toml::node_type::table:
        for (const auto &[key, child] : *node.as_table())
            sum = walk(checksum_add(sum, key.length()), child);
        return sum;
    case toml::node_type::array:
        for (const toml::node &child : *node.as_array())
            sum = walk(sum, child);
        return sum;
    case toml::node_type::string:
        return checksum_add(sum, node.as_string()->get().size());
    case toml::node_type::integer:
        return checksum_add(sum, static_cast<uint64_t>(node.as_integer()->get()));
    case toml::node_type::floating_point:
        return checksum_add_bytes(sum, &node.as_floating_point()->get(), sizeof(double));
    case toml::node_type::boolean:
        return checksum_add(sum, node.as_boolean()->get());
    case toml::node_type::date:
        return add_date(sum, node.as_date()->get());
    case toml::node_type::time:
        return add_time(sum, node.as_time()->get());
    default:
        return add_time(add_date(sum, node.as_date_time()->get().date), node.as_date_time()->get().time);
    }
}

static uint64_t work(struct input input)
{
    return walk(0, toml::parse(std::string_view(input.bytes, input.size)));
}
