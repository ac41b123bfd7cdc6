#include "convert/llvm/namesakes.h"

#include "base/file.h"
#include "base/interner.h"
#include "base/text.h"
#include "convert/llvm/function_names.h"

#include <string.h>

static const double least_reported_share = 0.02;

struct hottest {
    uint64_t name, unused_key;
    const struct flow_graph *graph;
};

static bool has_own_profile(const struct flow_graph *graph)
{
    return graph->source && graph->source->frame->file && !function_name_is_ambiguous(graph->name);
}

static uint64_t key_of(const struct flow_graph *graph)
{
    return hash_bytes(graph->name, strlen(graph->name));
}

/* Units may reach one header by different paths. */
static bool share_source(const struct source_frame *a, const struct source_frame *b)
{
    return a->declaration_line == b->declaration_line && strcmp(path_base_name(a->file), path_base_name(b->file)) == 0;
}

void namesakes_report(const struct hot_code *hot, struct warnings *warnings)
{
    AUTO_MAP MAP(struct hottest) by_name = {0};
    uint64_t total = 0, misplaced = 0;
    VECTOR_EACH(graph, &hot->graphs) {
        add_to_count(&total, graph->amount);
        if (!has_own_profile(graph))
            continue;
        struct hottest *hottest = MAP_PUT(&by_name, key_of(graph), 0);
        if (!hottest->graph || graph->amount > hottest->graph->amount)
            hottest->graph = graph;
    }
    const struct flow_graph *worst = NULL;
    VECTOR_EACH(graph, &hot->graphs) {
        const struct hottest *hottest = has_own_profile(graph) ? MAP_FIND(&by_name, key_of(graph), 0) : NULL;
        if (!hottest || share_source(graph->source->frame, hottest->graph->source->frame))
            continue;
        add_to_count(&misplaced, graph->amount);
        worst = !worst || graph->amount > worst->amount ? graph : worst;
    }
    if (worst && share_of(misplaced, total) >= least_reported_share)
        warnings_note(
            warnings,
            error_detail(
                error_new(
                    "%s of the counts are summed with those of a hotter function of the same name, as for %s in %s",
                    text_of_share(share_of(misplaced, total)).text, worst->name, worst->source->frame->file),
                "Rename one of them, or build with 'hotfeed flags --unique-names'."));
}
