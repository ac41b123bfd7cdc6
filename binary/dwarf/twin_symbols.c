#include "binary/dwarf/twins.h"

#include "base/text.h"
#include "binary/symbol_match.h"
#include "binary/thunks.h"

#include <string.h>

struct finder {
    const struct binary *binary;
    const struct source_map *map;
    const key_set *entries;
    twin_vector candidates;
};

/* Where a function's address must stay its own, a compiler leaves a jump without debug info in its place. */
static void consider_symbol(void *context, const struct symbol *symbol)
{
    struct finder *finder = context;
    if (MAP_FIND(finder->entries, symbol->start, 0)) {
        VECTOR_PUSH(&finder->candidates, (struct twin){.entry = symbol->start, .symbol = symbol->name});
        return;
    }
    uint64_t target = thunk_target_of(finder->binary, symbol);
    /* A linker names its own thunks with two underscores, and the source map may have passed over a local class. */
    if (MAP_FIND(finder->entries, target, 0) && !text_starts_with(symbol->name, "__") &&
        !text_starts_with(symbol->name, "_ZZ") && !source_map_may_describe(finder->map, symbol->start))
        VECTOR_PUSH(&finder->candidates,
                    (struct twin){.entry = target, .symbol = symbol->name, .thunk = symbol->start});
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
    return order ? order : compare_u64(a->thunk, b->thunk);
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

void twins_list(struct twins *twins, const struct binary *binary, const struct source_map *map, const key_set *entries)
{
    struct finder finder = {.binary = binary, .map = map, .entries = entries};
    binary_visit_functions(binary, consider_symbol, &finder);
    VECTOR_SORT(&finder.candidates, compare_candidates);
    if (!list_twins(twins, &finder.candidates))
        twins->list.count = 0;
    VECTOR_DEINIT(&finder.candidates);
}
