#include "convert/linker/folded.h"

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
    AUTO_MAP key_set entries = {0};
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source && (graph->amount || graph->entry_count))
            MAP_PUT(&entries, graph->entry, 0);
    twins_list(&folded->twins, hot->binary, &hot->source, &entries);
    if (!folded->twins.list.count)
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
