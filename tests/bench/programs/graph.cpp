// Finds routes, components and a spanning tree in a road map. The input is three 32-bit numbers for each road: its two
// ends and its length.
#include "driver.h"

#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/dijkstra_shortest_paths_no_color_map.hpp>
#include <boost/graph/kruskal_min_spanning_tree.hpp>
#include <boost/graph/strong_components.hpp>

using Map = boost::adjacency_list<boost::vecS, boost::vecS, boost::directedS, boost::no_property,
                                  boost::property<boost::edge_weight_t, uint32_t>>;

static uint64_t work(struct input input)
{
    constexpr size_t STARTS = 4;
    const auto *numbers = reinterpret_cast<const uint32_t *>(input.bytes);
    Map map;
    for (size_t i = 0; i + 2 < input.size / sizeof *numbers; i += 3)
        add_edge(numbers[i], numbers[i + 1], numbers[i + 2], map);
    std::vector<uint32_t> values(num_vertices(map));
    uint64_t sum = strong_components(map, values.data());
    for (size_t start = 0; start < STARTS; start++) {
        dijkstra_shortest_paths_no_color_map(map, start * values.size() / STARTS, boost::distance_map(values.data()));
        sum = checksum_add_bytes(sum, values.data(), values.size() * sizeof values[0]);
    }
    std::vector<Map::edge_descriptor> tree;
    kruskal_minimum_spanning_tree(map, std::back_inserter(tree));
    return checksum_add(sum, tree.size());
}
