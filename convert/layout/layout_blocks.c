/* Every block starts as a chain, and the two chains whose merging gains most are merged until nothing gains. */
#include "base/heap.h"
#include "base/map.h"
#include "convert/layout/layout.h"

enum {
    /* These bound the work of one merge, and so keep large functions fast. */
    LONGEST_CHAIN = 1024,
    LONGEST_CUT_CHAIN = 128,
    MOST_EAGER_LINKS = 32,
};
static const double FORWARD_REACH = 1024, BACKWARD_REACH = 640; /* bytes */
static const double JUMP_WEIGHT = 0.1, LEAST_GAIN = 1e-9;

typedef VECTOR(size_t) numbers;

struct chain {
    numbers nodes, edges, links; /* the edges are those within it */
    uint64_t size;
    double work, score;
    size_t changed_at; /* in merges */
};

/* A host chain is cut into a head and a tail, and a guest chain joins them in one of three orders. */
enum shape {
    HEAD_GUEST_TAIL,
    GUEST_TAIL_HEAD,
    TAIL_HEAD_GUEST,
};

struct merge {
    size_t host, guest;
    uint64_t cut; /* in bytes */
    enum shape shape;
    double gain;
};

/* The edges between two chains. It has none once it is spent. */
struct link {
    size_t ends[2];
    numbers edges;
    struct merge best;
    size_t judged_at, turn; /* only its latest turn in the queue counts */
};

struct offer {
    double gain;
    size_t link, turn;
};

struct position {
    size_t chain;
    uint64_t offset;
};

struct merger {
    const struct layout_graph *graph;
    struct position *positions;
    struct chain *chains;
    VECTOR(struct link) links;
    number_map link_numbers;    /* by the lower and the higher number */
    VECTOR(struct offer) queue; /* a heap */
    size_t merges;
};

/* An empty block still needs a place of its own. */
static uint64_t size_of(const struct layout_graph *graph, size_t node)
{
    return MAX_OF(graph->nodes.items[node].size, 1);
}

static double edge_score(const struct layout_graph *graph, const struct layout_edge *edge, uint64_t from, uint64_t to)
{
    uint64_t end = from + size_of(graph, edge->from);
    if (end == to)
        return (double)edge->count;
    double used = end < to ? (double)(to - end) / FORWARD_REACH : (double)(end - to) / BACKWARD_REACH;
    return used < 1 ? JUMP_WEIGHT * (1 - used) * (double)edge->count : 0;
}

double layout_score(const struct layout_graph *graph, const size_t *order)
{
    AUTO_FREE uint64_t *offsets = memory_zeroed(graph->nodes.count, sizeof *offsets);
    for (size_t i = 1; i < graph->nodes.count; i++)
        offsets[order[i]] = offsets[order[i - 1]] + size_of(graph, order[i - 1]);
    double score = 0;
    VECTOR_EACH(edge, &graph->edges)
        score += edge_score(graph, edge, offsets[edge->from], offsets[edge->to]);
    return score;
}

static uint64_t offset_after(const struct merger *merger, const struct merge *merge, size_t node)
{
    struct position old = merger->positions[node];
    uint64_t host = merger->chains[merge->host].size, guest = merger->chains[merge->guest].size;
    if (old.chain == merge->guest)
        return old.offset + (merge->shape == HEAD_GUEST_TAIL ? merge->cut : merge->shape == TAIL_HEAD_GUEST ? host : 0);
    bool in_head = old.offset < merge->cut;
    if (merge->shape == HEAD_GUEST_TAIL)
        return in_head ? old.offset : old.offset + guest;
    return (in_head ? old.offset + host : old.offset) - merge->cut + (merge->shape == GUEST_TAIL_HEAD ? guest : 0);
}

static double score_after(const struct merger *merger, const struct merge *merge, const numbers *edges)
{
    double score = 0;
    VECTOR_EACH(number, edges) {
        const struct layout_edge *edge = &merger->graph->edges.items[*number];
        score += edge_score(merger->graph, edge, offset_after(merger, merge, edge->from),
                            offset_after(merger, merge, edge->to));
    }
    return score;
}

static void consider(const struct merger *merger, struct link *link, struct merge merge)
{
    size_t entry_chain = merger->positions[0].chain;
    if ((entry_chain == merge.host || entry_chain == merge.guest) && offset_after(merger, &merge, 0) != 0)
        return;
    const struct chain *host = &merger->chains[merge.host];
    merge.gain = score_after(merger, &merge, &link->edges);
    if (merge.cut != host->size)
        merge.gain += score_after(merger, &merge, &host->edges) - host->score;
    if (merge.gain > link->best.gain)
        link->best = merge;
}

/* A cut is tried only where it lets an edge to or from the guest fall through. */
static void consider_host(const struct merger *merger, struct link *link, size_t host, size_t guest)
{
    const struct chain *chain = &merger->chains[host];
    consider(merger, link, (struct merge){host, guest, chain->size, HEAD_GUEST_TAIL, 0});
    if (chain->nodes.count > LONGEST_CUT_CHAIN)
        return;
    const numbers *guests = &merger->chains[guest].nodes;
    VECTOR_EACH(number, &link->edges) {
        const struct layout_edge *edge = &merger->graph->edges.items[*number];
        bool enters = edge->to == guests->items[0];
        if (!enters && edge->from != *VECTOR_LAST(guests))
            continue;
        uint64_t cut = enters ? merger->positions[edge->from].offset + size_of(merger->graph, edge->from)
                              : merger->positions[edge->to].offset;
        if (cut == 0 || cut == chain->size)
            continue;
        consider(merger, link, (struct merge){host, guest, cut, HEAD_GUEST_TAIL, 0});
        consider(merger, link, (struct merge){host, guest, cut, enters ? TAIL_HEAD_GUEST : GUEST_TAIL_HEAD, 0});
    }
}

static bool comes_first(const void *left, const void *right)
{
    const struct offer *a = left, *b = right;
    return a->gain != b->gain ? a->gain > b->gain : a->link < b->link;
}

static void judge(struct merger *merger, size_t number)
{
    struct link *link = &merger->links.items[number];
    link->best = (struct merge){0};
    link->judged_at = merger->merges;
    link->turn++;
    if (!link->edges.count ||
        merger->chains[link->ends[0]].nodes.count + merger->chains[link->ends[1]].nodes.count > LONGEST_CHAIN)
        return;
    consider_host(merger, link, link->ends[0], link->ends[1]);
    consider_host(merger, link, link->ends[1], link->ends[0]);
    struct offer offer = {link->best.gain, number, link->turn};
    if (offer.gain > LEAST_GAIN)
        HEAP_PUSH(&merger->queue, offer, comes_first);
}

/* Files an edge under its chain, or under the link between its two. */
static void file_edge(struct merger *merger, size_t number)
{
    const struct layout_edge *edge = &merger->graph->edges.items[number];
    size_t from = merger->positions[edge->from].chain, to = merger->positions[edge->to].chain;
    if (from == to) {
        VECTOR_PUSH(&merger->chains[from].edges, number);
        return;
    }
    size_t low = MIN_OF(from, to), high = MAX_OF(from, to);
    VECTOR_RESERVE(&merger->links, 1);
    if (!MAP_FIND(&merger->link_numbers, low, high)) {
        MAP_PUT(&merger->link_numbers, low, high)->number = merger->links.count;
        VECTOR_PUSH(&merger->chains[low].links, merger->links.count);
        VECTOR_PUSH(&merger->chains[high].links, merger->links.count);
        VECTOR_PUSH(&merger->links, (struct link){.ends = {low, high}});
    }
    struct link *link = &merger->links.items[MAP_PUT(&merger->link_numbers, low, high)->number];
    VECTOR_PUSH(&link->edges, number);
}

static void chain_deinit(struct chain *chain)
{
    VECTOR_DEINIT(&chain->nodes);
    VECTOR_DEINIT(&chain->edges);
    VECTOR_DEINIT(&chain->links);
}

static void append_nodes(numbers *to, const numbers *from, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        VECTOR_PUSH(to, from->items[i]);
}

static numbers merged_nodes(const struct merger *merger, const struct merge *merge)
{
    const numbers *host = &merger->chains[merge->host].nodes, *guest = &merger->chains[merge->guest].nodes;
    size_t cut = 0;
    while (cut < host->count && merger->positions[host->items[cut]].offset < merge->cut)
        cut++;
    numbers nodes = {0};
    append_nodes(&nodes, host, 0, merge->shape == HEAD_GUEST_TAIL ? cut : 0);
    append_nodes(&nodes, guest, 0, merge->shape == TAIL_HEAD_GUEST ? 0 : guest->count);
    append_nodes(&nodes, host, cut, host->count);
    append_nodes(&nodes, host, 0, merge->shape == HEAD_GUEST_TAIL ? 0 : cut);
    append_nodes(&nodes, guest, 0, merge->shape == TAIL_HEAD_GUEST ? guest->count : 0);
    return nodes;
}

static void settle_chain(struct merger *merger, struct chain *chain)
{
    chain->score = 0;
    VECTOR_EACH(number, &chain->edges) {
        const struct layout_edge *edge = &merger->graph->edges.items[*number];
        chain->score +=
            edge_score(merger->graph, edge, merger->positions[edge->from].offset, merger->positions[edge->to].offset);
    }
    size_t kept = 0;
    VECTOR_EACH(link, &chain->links)
        if (merger->links.items[*link].edges.count)
            chain->links.items[kept++] = *link;
    chain->links.count = kept;
    /* Of a hub's many links, only new ones are judged now. The others are when their turn comes. */
    VECTOR_EACH(link, &chain->links)
        if (kept <= MOST_EAGER_LINKS || merger->links.items[*link].turn == 0)
            judge(merger, *link);
}

static void apply(struct merger *merger, struct merge merge)
{
    numbers nodes = merged_nodes(merger, &merge);
    bool host_stays = merger->chains[merge.host].links.count >= merger->chains[merge.guest].links.count;
    size_t number = host_stays ? merge.host : merge.guest;
    struct chain *chain = &merger->chains[number], *gone = &merger->chains[host_stays ? merge.guest : merge.host];
    VECTOR_DEINIT(&chain->nodes);
    chain->nodes = nodes;
    chain->size = 0;
    chain->work += gone->work;
    chain->changed_at = ++merger->merges;
    VECTOR_EACH(node, &nodes) {
        merger->positions[*node] = (struct position){number, chain->size};
        chain->size += size_of(merger->graph, *node);
    }
    VECTOR_APPEND(&chain->edges, &gone->edges);
    VECTOR_EACH(link, &gone->links) {
        numbers edges = merger->links.items[*link].edges;
        merger->links.items[*link].edges = (numbers){0};
        VECTOR_EACH(edge, &edges)
            file_edge(merger, *edge);
        VECTOR_DEINIT(&edges);
    }
    chain_deinit(gone);
    settle_chain(merger, chain);
}

static void merge_all(struct merger *merger)
{
    for (size_t i = 0; i < merger->links.count; i++)
        judge(merger, i);
    while (merger->queue.count) {
        struct offer offer = merger->queue.items[0];
        HEAP_DROP_FIRST(&merger->queue, comes_first);
        const struct link *link = &merger->links.items[offer.link];
        if (offer.turn != link->turn || !link->edges.count)
            continue;
        if (link->judged_at <
            MAX_OF(merger->chains[link->ends[0]].changed_at, merger->chains[link->ends[1]].changed_at))
            judge(merger, offer.link);
        else
            apply(merger, link->best);
    }
}

/* The entry's chain, then the others from the densest down. */
static int compare_chains(const void *left, const void *right)
{
    const struct chain *a = left, *b = right;
    if (!a->nodes.count || !b->nodes.count)
        return compare_u64(b->nodes.count, a->nodes.count);
    double first = a->work / (double)a->size, second = b->work / (double)b->size;
    if (first == second || a->nodes.items[0] == 0 || b->nodes.items[0] == 0)
        return compare_u64(a->nodes.items[0], b->nodes.items[0]);
    return first > second ? -1 : 1;
}

static void merger_init(struct merger *merger, const struct layout_graph *graph)
{
    *merger = (struct merger){.graph = graph,
                              .positions = memory_zeroed(graph->nodes.count, sizeof *merger->positions),
                              .chains = memory_zeroed(graph->nodes.count, sizeof *merger->chains)};
    for (size_t i = 0; i < graph->nodes.count; i++) {
        merger->positions[i].chain = i;
        merger->chains[i].size = size_of(graph, i);
        merger->chains[i].work = (double)graph->nodes.items[i].count * (double)size_of(graph, i);
        VECTOR_PUSH(&merger->chains[i].nodes, i);
    }
    /* A block's edge to itself scores the same in any order. */
    for (size_t i = 0; i < graph->edges.count; i++)
        if (graph->edges.items[i].count && graph->edges.items[i].from != graph->edges.items[i].to)
            file_edge(merger, i);
}

static void merger_deinit(struct merger *merger)
{
    for (size_t i = 0; i < merger->graph->nodes.count; i++)
        chain_deinit(&merger->chains[i]);
    VECTOR_EACH(link, &merger->links)
        VECTOR_DEINIT(&link->edges);
    VECTOR_DEINIT(&merger->links);
    MAP_DEINIT(&merger->link_numbers);
    VECTOR_DEINIT(&merger->queue);
    free(merger->positions);
    free(merger->chains);
}

size_t *layout_blocks(const struct layout_graph *graph)
{
    size_t count = graph->nodes.count, placed = 0;
    struct merger merger;
    merger_init(&merger, graph);
    merge_all(&merger);
    vector_sort(merger.chains, count, sizeof *merger.chains, compare_chains);
    size_t *order = memory_zeroed(count, sizeof *order), *given = memory_zeroed(count, sizeof *given);
    for (size_t i = 0; i < count; i++) {
        given[i] = i;
        VECTOR_EACH(node, &merger.chains[i].nodes)
            order[placed++] = *node;
    }
    merger_deinit(&merger);
    bool is_worse = layout_score(graph, order) < layout_score(graph, given);
    free(is_worse ? order : given);
    return is_worse ? given : order;
}
