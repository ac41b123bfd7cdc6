#include "convert/context/preinliner.h"

#include "base/heap.h"
#include "convert/context/call_order.h"
#include "convert/context/context_sizes.h"
#include "profile/summary.h"

/* llvm-profgen's defaults. Sizes are in bytes of machine code. */
enum {
    HOTTEST_MILLIONTHS = 100000, /* steadier than the largest count */
    HOTTEST_CALLEE_BYTES = 150000,
    WAS_INLINED_FACTOR = 100, /* the compiler knew more when it chose to inline */
    GROWTH_FACTOR = 12,
    LEAST_BUDGET = 100,
    MOST_BUDGET = 50000,
};

struct candidate {
    struct trie_node *node;
    uint64_t calls, size;
};

struct preinliner {
    struct context_trie *sizes;
    uint64_t cold, hottest;
    VECTOR(struct candidate) heap;
};

static bool comes_first(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    /* What has no code costs none of the budget. */
    if (!a->size != !b->size)
        return !a->size;
    if (a->calls != b->calls)
        return a->calls > b->calls;
    return a->size != b->size ? a->size < b->size : a->node->function->guid > b->node->function->guid;
}

static void add_callees(struct preinliner *preinliner, const struct trie_node *caller)
{
    VECTOR_EACH(callee, &caller->children) {
        if (!(*callee)->samples)
            continue;
        struct candidate candidate = {*callee, trie_node_calls(*callee),
                                      context_sizes_find(preinliner->sizes, *callee)};
        HEAP_PUSH(&preinliner->heap, candidate, comes_first);
    }
}

/* The callee must be smaller than this. */
static uint64_t size_limit(const struct preinliner *preinliner, const struct candidate *candidate)
{
    if (candidate->calls <= preinliner->cold)
        return 0;
    double hotness = candidate->calls >= preinliner->hottest
                         ? 1
                         : share_of(candidate->calls - preinliner->cold, preinliner->hottest - preinliner->cold);
    uint64_t limit = (uint64_t)((double)HOTTEST_CALLEE_BYTES * hotness) + 1;
    return candidate->node->samples->function->attributes & ATTRIBUTE_WAS_INLINED ? limit * WAS_INLINED_FACTOR : limit;
}

static void inline_into(struct preinliner *preinliner, const struct trie_node *base)
{
    uint64_t size = context_sizes_find(preinliner->sizes, base);
    uint64_t budget = MAX_OF(MIN_OF(size * GROWTH_FACTOR, MOST_BUDGET), LEAST_BUDGET);
    preinliner->heap.count = 0;
    add_callees(preinliner, base);
    while (preinliner->heap.count && size < budget) {
        struct candidate candidate = preinliner->heap.items[0];
        HEAP_DROP_FIRST(&preinliner->heap, comes_first);
        if (candidate.size >= size_limit(preinliner, &candidate))
            continue;
        candidate.node->samples->is_inlined = true;
        candidate.node->samples->function->attributes |= ATTRIBUTE_SHOULD_BE_INLINED;
        size += candidate.size;
        add_callees(preinliner, candidate.node);
    }
}

void preinliner_run(struct context_trie *trie, struct profile *flat, struct context_trie *sizes)
{
    struct summary summary = summary_of(flat);
    struct preinliner preinliner = {.sizes = sizes,
                                    .cold = summary_count_at(&summary, SUMMARY_COLD_MILLIONTHS),
                                    .hottest = summary_count_at(&summary, HOTTEST_MILLIONTHS)};
    CLEANUP(u64_vector_deinit) u64_vector order = {0};
    call_order_top_down(trie, preinliner.cold, &order);
    VECTOR_EACH(number, &order) {
        const struct trie_node *base = context_trie_promote(trie, flat, trie->functions.items[*number]);
        if (base && base->samples)
            inline_into(&preinliner, base);
    }
    VECTOR_EACH(node, &trie->nodes)
        if ((*node)->samples && (*node)->parent != &trie->root && !(*node)->samples->is_inlined)
            (*node)->samples = NULL;
    VECTOR_DEINIT(&preinliner.heap);
}
