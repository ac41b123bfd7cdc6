// Builds a k-d tree over a point cloud and searches it. The input is three floats for each point.
#include "driver.h"

#include <nanoflann.hpp>

struct Cloud {
    const float *coordinates;
    size_t count;

    size_t kdtree_get_point_count() const
    {
        return count;
    }

    float kdtree_get_pt(size_t point, size_t axis) const
    {
        return coordinates[3 * point + axis];
    }

    template <class Box> bool kdtree_get_bbox(Box &) const
    {
        return false;
    }
};

using Tree = nanoflann::KDTreeSingleIndexAdaptor<nanoflann::L2_Simple_Adaptor<float, Cloud>, Cloud, 3>;

static uint64_t work(struct input input)
{
    constexpr size_t NEIGHBOURS = 8;
    const Cloud cloud{reinterpret_cast<const float *>(input.bytes), input.size / (3 * sizeof(float))};
    const Tree tree(3, cloud);
    uint64_t sum = 0;
    std::vector<std::pair<uint32_t, float>> within;
    for (size_t i = 0; i < cloud.count; i += 3) {
        const float *point = cloud.coordinates + 3 * i;
        uint32_t nearest[NEIGHBOURS];
        float distances[NEIGHBOURS];
        size_t found = tree.knnSearch(point, NEIGHBOURS, nearest, distances);
        sum = checksum_add_bytes(sum, nearest, found * sizeof *nearest);
        if (found && i % 4 == 0)
            sum = checksum_add(sum, tree.radiusSearch(point, 2 * distances[found - 1], within, {}));
    }
    return sum;
}
