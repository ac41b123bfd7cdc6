#include "convert/llvm/hot_probes.h"

#include "base/text.h"
#include "convert/llvm/function_names.h"

struct hot_function {
    uint64_t guid, unused_key;
};
typedef key_set hot_functions;

static bool has_probes(const struct probes *probes, const struct source_function *function)
{
    VECTOR_EACH(range, &function->ranges)
        if (probes_between(probes, range->start, range->end).count)
            return true;
    return false;
}

static size_t count_misplaced(const struct probes *probes, const struct flow_graph *graph)
{
    size_t misplaced = 0;
    VECTOR_EACH(range, &graph->source->ranges) {
        struct probe_span span = probes_between(probes, range->start, range->end);
        VECTOR_EACH(probe, &span)
            misplaced += !flow_graph_instruction_at(graph, probe->address);
    }
    return misplaced;
}

/* clang counts the probes of all of a function's sections from one symbol, as if the sections lay on each other. */
static void warn_of_misplaced(const struct hot_code *hot, const struct probes *probes, struct warnings *warnings)
{
    size_t functions = 0;
    VECTOR_EACH(graph, &hot->graphs)
        functions += graph->source && graph->source->ranges.count > 1 && count_misplaced(probes, graph);
    if (!functions)
        return;
    struct error *warning = error_new("%s: clang misplaced the probes of %s split function%s", binary_path(hot->binary),
                                      COUNTED(functions));
    warnings_add(warnings, error_detail(warning, "Their counts are partly wrong. Profile a build without "
                                                 "-fsplit-machine-functions and -fbasic-block-sections."));
}

static uint64_t root_guid(const struct probe *probe)
{
    const struct probe_frame *root = probe->frame;
    while (root->caller)
        root = root->caller;
    return root->function->guid;
}

/* The debug info may have another name for a function, as with -gline-tables-only. Then there is none. */
static const struct probe_descriptor *descriptor_of(const struct probes *probes, const struct flow_graph *graph)
{
    const struct probe_descriptor *descriptor = graph->source ? probes_descriptor_named(probes, graph->name) : NULL;
    AUTO_FREE char *canonical = graph->source && !descriptor ? function_name_canonical(graph->name) : NULL;
    return canonical ? probes_descriptor_named(probes, canonical) : descriptor;
}

static void mark_strays(const struct probes *probes, const struct flow_graph *graph, const hot_functions *functions,
                        bool *is_stray)
{
    VECTOR_EACH(range, &graph->source->ranges) {
        struct probe_span span = probes_between(probes, range->start, range->end);
        VECTOR_EACH(probe, &span)
            is_stray[probe - probes->list.items] = !MAP_FIND(functions, root_guid(probe), 0);
    }
}

/*
 * Code that was inlined without a debug location, such as a TLS wrapper, forms a tree of its own, though it is no
 * function. As in llvm-profgen, it counts only for a function that was sampled too.
 */
static void drop_strays(const struct hot_code *hot, struct probes *probes)
{
    AUTO_MAP hot_functions functions = {0};
    VECTOR_EACH(graph, &hot->graphs) {
        const struct probe_descriptor *function = descriptor_of(probes, graph);
        if (function)
            MAP_PUT(&functions, function->guid, 0);
    }
    AUTO_FREE bool *is_stray = memory_zeroed(probes->list.count + 1, sizeof *is_stray);
    VECTOR_EACH(graph, &hot->graphs)
        if (descriptor_of(probes, graph))
            mark_strays(probes, graph, &functions, is_stray);
    size_t kept = 0;
    for (size_t i = 0; i < probes->list.count; i++)
        if (!is_stray[i])
            probes->list.items[kept++] = probes->list.items[i];
    probes->list.count = kept;
}

struct error *hot_code_read_probes(struct hot_code *hot, struct probes *probes, struct warnings *warnings)
{
    AUTO_VECTOR VECTOR(struct address_range) wanted = {0};
    VECTOR_EACH(function, &hot->source.functions)
        VECTOR_APPEND(&wanted, &(*function)->ranges);
    TRY(probes_read_within(probes, hot->binary, wanted.items, wanted.count));
    VECTOR_EACH(graph, &hot->graphs)
        graph->lacks_probes = graph->source && !has_probes(probes, graph->source);
    warn_of_misplaced(hot, probes, warnings);
    drop_strays(hot, probes);
    return NULL;
}
