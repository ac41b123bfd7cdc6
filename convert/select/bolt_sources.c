#include "convert/select/bolt_sources.h"

/* BOLT keeps the order of the symbol table, which tells static functions of one name apart. */
bolt_sources bolt_sources_find(const struct symbol_names *rewritten, const struct symbol_names *original,
                               uint64_t start)
{
    size_t count;
    const struct symbol_name *names = symbol_names_at(rewritten, start, &count);
    CLEANUP(u64_vector_deinit) u64_vector addresses = {0};
    for (size_t i = 0; i < count && (names[i].is_function || !addresses.count); i++) {
        const struct symbol_name *twin = symbol_names_twin(original, rewritten, &names[i]);
        if (twin)
            VECTOR_PUSH(&addresses, twin->address);
    }
    u64_vector_sort_unique(&addresses);
    bolt_sources sources = {0};
    VECTOR_EACH(address, &addresses)
        VECTOR_PUSH(&sources, (struct bolt_source){*address, 1 / (double)addresses.count});
    return sources;
}

static double calls_of(const struct bolt_source *source, const number_map *calls)
{
    const struct map_number *found = MAP_FIND(calls, source->address, 0);
    return found ? (double)found->number : 0;
}

void bolt_sources_share_out(bolt_sources *sources, const number_map *calls, uint64_t entries)
{
    double called = 0;
    VECTOR_EACH(source, sources)
        called += calls_of(source, calls);
    double total = MAX_OF(called, (double)entries);
    if (total <= 0)
        return;
    VECTOR_EACH(source, sources)
        source->share = (calls_of(source, calls) + (total - called) / (double)sources->count) / total;
}
