/* Call-chain clustering (Ottoni and Maher, "Optimizing Function Placement for Large-Scale Data-Center Applications").
 */
#include "convert/layout/layout.h"

/* In bytes: functions further apart than this share nothing. */
static const uint64_t LARGEST_GROUP = 1 << 20;
/* A group takes in none that would divide its density by more. */
static const double MOST_DILUTION = 8;

/* A function, and the group that it leads if it is its own leader. */
struct member {
    size_t leader, next, last; /* next is its own number at a group's end */
    size_t caller;
    uint64_t calls, size;
    double work;
};

struct rank {
    double density;
    size_t number;
};

static int denser_first(const void *left, const void *right)
{
    const struct rank *a = left, *b = right;
    return a->density != b->density ? (a->density > b->density ? -1 : 1) : compare_u64(a->number, b->number);
}

static struct rank *rank_members(const struct member *members, size_t count)
{
    struct rank *ranks = memory_zeroed(count, sizeof *ranks);
    for (size_t i = 0; i < count; i++)
        ranks[i] = (struct rank){members[i].work / (double)members[i].size, i};
    vector_sort(ranks, count, sizeof *ranks, denser_first);
    return ranks;
}

static size_t leader_of(struct member *members, size_t number)
{
    while (members[number].leader != number)
        number = members[number].leader = members[members[number].leader].leader;
    return number;
}

static void follow_caller(struct member *members, size_t number)
{
    struct member *callee = &members[number], *group = &members[leader_of(members, callee->caller)];
    uint64_t size = add_saturating(group->size, callee->size);
    if (group == callee || size > LARGEST_GROUP ||
        (group->work + callee->work) / (double)size * MOST_DILUTION < group->work / (double)group->size)
        return;
    members[group->last].next = number;
    group->last = callee->last;
    group->size = size;
    group->work += callee->work;
    callee->leader = group->leader;
}

size_t *layout_functions(const struct layout_graph *graph)
{
    size_t count = graph->nodes.count, placed = 0;
    AUTO_FREE struct member *members = memory_zeroed(count, sizeof *members);
    for (size_t i = 0; i < count; i++) {
        uint64_t size = MAX_OF(graph->nodes.items[i].size, 1);
        members[i] = (struct member){i, i, i, i, 0, size, (double)graph->nodes.items[i].count * (double)size};
    }
    VECTOR_EACH(edge, &graph->edges) {
        if (edge->from != edge->to && edge->count > members[edge->to].calls) {
            members[edge->to].caller = edge->from;
            members[edge->to].calls = edge->count;
        }
    }
    AUTO_FREE struct rank *functions = rank_members(members, count);
    for (size_t i = 0; i < count; i++)
        follow_caller(members, functions[i].number);

    AUTO_FREE struct rank *groups = rank_members(members, count);
    size_t *order = memory_zeroed(count, sizeof *order);
    for (size_t i = 0; i < count; i++) {
        size_t number = groups[i].number;
        if (members[number].leader != number)
            continue;
        for (order[placed++] = number; members[number].next != number; number = members[number].next)
            order[placed++] = members[number].next;
    }
    return order;
}
