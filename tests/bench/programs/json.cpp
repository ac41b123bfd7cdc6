// Parses a JSON document, walks it, copies and edits a part, and prints both.
#include "driver.h"

#include <nlohmann/json.hpp>

using nlohmann::json;

static uint64_t walk(uint64_t sum, const json &value)
{
    if (value.is_structured())
        for (const json &child : value)
            sum = walk(sum, child);
    else if (value.is_string())
        sum = checksum_add(sum, value.get_ref<const std::string &>().size());
    else if (value.is_number())
        sum = checksum_add(sum, static_cast<uint64_t>(value.get<int64_t>()));
    return sum;
}

static uint64_t work(struct input input)
{
    const json orders = json::parse(input.bytes, input.bytes + input.size);
    json unpaid = json::array();
    for (const json &order : orders)
        if (!order.value("paid", false)) {
            unpaid.push_back(order);
            unpaid.back()["reminders"] = order.at("items").size();
        }
    std::string text = unpaid.dump(2) + orders.dump();
    return checksum_add_bytes(walk(0, orders), text.data(), text.size());
}
