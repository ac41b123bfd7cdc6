#include "convert/linker/folded.h"

#include "base/text.h"
#include "binary/symbol_match.h"
#include "binary/thunks.h"

#include <string.h>

struct finder {
    const struct hot_code *hot;
    key_set entries; /* of functions that ran */
    twin_vector candidates;
};

/* Where a function's address must stay its own, a compiler leaves a jump without debug info in its place. */
static void consider_symbol(void *context, const struct symbol *symbol)
{
    struct finder *finder = context;
    if (MAP_FIND(&finder->entries, symbol->start, 0)) {
        VECTOR_PUSH(&finder->candidates, (struct twin){.entry = symbol->start, .symbol = symbol->name});
        return;
    }
    uint64_t target = thunk_target_of(finder->hot->binary, symbol);
    /* A linker names its own thunks with two underscores. */
    if (MAP_FIND(&finder->entries, target, 0) && !text_starts_with(symbol->name, "__") &&
        !source_map_has_unit_at(&finder->hot->source, symbol->start))
        VECTOR_PUSH(&finder->candidates, (struct twin){.entry = target, .symbol = symbol->name, .is_thunk = true});
}

static int compare_stems(const struct twin *a, const struct twin *b)
{
    struct byte_span first = symbol_stem(a->symbol), second = symbol_stem(b->symbol);
    ORDER_BY(a->entry, b->entry);
    ORDER_BY(first.size, second.size);
    return memcmp(first.bytes, second.bytes, first.size);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct twin *a = left, *b = right;
    int order = compare_stems(a, b);
    return order ? order : a->is_thunk - b->is_thunk;
}

static bool is_destructor(const char *symbol)
{
    return text_ends_with(symbol, "D1Ev") || text_ends_with(symbol, "D2Ev");
}

/* clang makes a destructor an alias of its base's. That is too common to be worth reading every unit. */
static bool list_twins(struct twins *twins, const twin_vector *candidates)
{
    bool is_worthwhile = false;
    const struct twin *all = candidates->items;
    for (size_t first = 0, end = 0; first < candidates->count; first = end) {
        end = VECTOR_COUNT_UP_TO(candidates, all[first].entry);
        bool has_several = false;
        for (size_t i = first + 1; i < end; i++) {
            bool differs = !symbols_are_one_function(all[first].symbol, all[i].symbol);
            has_several |= differs;
            is_worthwhile |= differs && !(is_destructor(all[first].symbol) && is_destructor(all[i].symbol));
        }
        for (size_t i = first; has_several && i < end; i++)
            if (i == first || compare_stems(&all[i - 1], &all[i]))
                VECTOR_PUSH(&twins->list, all[i]);
    }
    return is_worthwhile;
}

static void list_sites(struct twins *twins, const struct hot_code *hot)
{
    VECTOR_EACH(graph, &hot->graphs)
        VECTOR_EACH(branch, &graph->branches) {
            size_t count = VECTOR_COUNT_UP_TO(&twins->list, branch->to);
            if (count && twins->list.items[count - 1].entry == branch->to)
                VECTOR_PUSH(&twins->sites, branch->from);
        }
    u64_vector_sort_unique(&twins->sites);
}

struct error *folded_find(struct folded *folded, const struct hot_code *hot, size_t jobs)
{
    struct finder finder = {.hot = hot};
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source && (graph->amount || graph->entry_count))
            MAP_PUT(&finder.entries, graph->entry, 0);
    binary_visit_functions(hot->binary, consider_symbol, &finder);
    VECTOR_SORT(&finder.candidates, compare_candidates);
    bool is_worthwhile = list_twins(&folded->twins, &finder.candidates);
    MAP_DEINIT(&finder.entries);
    VECTOR_DEINIT(&finder.candidates);
    if (!is_worthwhile)
        return NULL;
    list_sites(&folded->twins, hot);
    TRY(twins_describe(&folded->twins, hot->binary, jobs));
    AUTO_VECTOR VECTOR(struct address_range) wanted = {0};
    VECTOR_EACH(twin, &folded->twins.list)
        VECTOR_APPEND(&wanted, &twin->source.ranges);
    return binary_has_probes(hot->binary) ? probes_read_within(&folded->probes, hot->binary, wanted.items, wanted.count)
                                          : NULL;
}

void folded_deinit(struct folded *folded)
{
    twins_deinit(&folded->twins);
    probes_deinit(&folded->probes);
}
