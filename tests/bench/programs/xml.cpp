// Parses an XML document with RapidXml, and walks it.
#include "driver.h"

// Room for a whole document, or the kernel would spend the run on fresh pages.
#define RAPIDXML_STATIC_POOL_SIZE (4 << 20)
#include <rapidxml/rapidxml.hpp>
#include <string>

static uint64_t walk(uint64_t sum, const rapidxml::xml_node<> &node)
{
    uint64_t sizes = node.name_size() << 16 | node.value_size();
    for (const auto *attribute = node.first_attribute(); attribute; attribute = attribute->next_attribute())
        sizes = sizes * 31 + (attribute->name_size() << 16 | attribute->value_size());
    sum = checksum_add(sum, sizes);
    for (const auto *child = node.first_node(); child; child = child->next_sibling())
        sum = walk(sum, *child);
    return sum;
}

static uint64_t work(struct input input)
{
    static rapidxml::xml_document<> document;
    static std::string text; // the parser writes into it
    text.assign(input.bytes, input.size);
    document.clear();
    document.parse<rapidxml::parse_full | rapidxml::parse_normalize_whitespace>(text.data());
    return walk(0, document);
}
