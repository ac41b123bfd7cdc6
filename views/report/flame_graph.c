#include "views/report/flame_graph.h"

#include <math.h>
#include <string.h>

enum {
    WEIGHT_DECIMALS = 9,
    SCALED_STEP = WEIGHT_ONE / 1000, /* a scaled weight is an estimate, so three decimals do */
};

typedef VECTOR(uint32_t) label_path;

static uint32_t label_of(struct flame_graph *graph, const char *name, enum frame_kind kind)
{
    size_t number = interner_add(&graph->names, name, strlen(name));
    struct flame_label *label = MAP_PUT(&graph->labels, number, kind);
    label->name = graph->names.entries.items[number].bytes;
    return (uint32_t)(label - graph->labels.items);
}

/* Folded text cannot tell a group from code, and must still meet a recording of the same program. */
static uint32_t group_label(struct flame_graph *graph, const char *name)
{
    return label_of(graph, name, graph->merges_kinds ? FRAME_PLAIN : FRAME_GROUP);
}

/* With underscores for spaces, as stackcollapse-perf writes it. */
static uint32_t process_label(struct flame_graph *graph, const char *name)
{
    AUTO_FREE char *joined = string_copy(name);
    for (char *space = joined; (space = strchr(space, ' '));)
        *space = '_';
    return label_of(graph, joined, FRAME_PLAIN);
}

static uint32_t frame_label(struct flame_graph *graph, const struct named_frame *frame, bool keeps_kind)
{
    enum frame_kind kind = frame->in_kernel ? FRAME_KERNEL : frame->is_inlined ? FRAME_INLINED : FRAME_PLAIN;
    if (strcmp(frame->function, BROKEN_STACK_NAME) == 0)
        return group_label(graph, frame->function);
    return label_of(graph, frame->function, keeps_kind ? kind : FRAME_PLAIN);
}

static uint32_t child_of(struct flame_graph *graph, uint32_t parent, uint32_t label)
{
    uint32_t recent = graph->nodes.items[parent].recent_child;
    if (recent && graph->nodes.items[recent].label == label)
        return recent;
    struct flame_edge *edge = MAP_PUT(&graph->edges, parent, label);
    if (!edge->child) {
        edge->child = (uint32_t)graph->nodes.count;
        VECTOR_PUSH(
            &graph->nodes,
            (struct flame_node){.parent = parent, .label = label, .depth = graph->nodes.items[parent].depth + 1});
    }
    graph->nodes.items[parent].recent_child = edge->child;
    return edge->child;
}

static fine_weight scaled(fine_weight weight, long double factor)
{
    long double exact = MIN_OF((long double)weight * factor, 0x1p120L);
    fine_weight step = exact >= WEIGHT_ONE ? SCALED_STEP : 1;
    return factor == 1 ? weight : (fine_weight)roundl(exact / (long double)step) * step;
}

static void add_path(struct flame_graph *graph, const label_path *path, enum flame_side side, fine_weight weight)
{
    uint32_t node = 0;
    for (size_t i = 0; i < path->count; i++)
        node = child_of(graph, node, path->items[graph->is_reversed ? path->count - 1 - i : i]);
    graph->nodes.items[node].self[side] += weight;
}

static void add_root(struct flame_graph *graph)
{
    if (!graph->nodes.count)
        VECTOR_PUSH(&graph->nodes, (struct flame_node){.label = label_of(graph, "all", FRAME_GROUP)});
}

/* A series of NULL is folded text. */
static void add_series(struct flame_graph *graph, const struct stack_table *table, const struct weighing *weighing,
                       const struct series *series, enum flame_side side)
{
    double factor = series ? weighing_factor(weighing, series) : 1;
    /* By frame number; 0, the root's, until it is looked up. */
    AUTO_FREE uint32_t *labels = memory_zeroed(table->frames.entries.count + 1, sizeof *labels);
    AUTO_FREE char *event = series && weighing->is_side_by_side ? string_format("[%s]", series->event.name) : NULL;
    AUTO_VECTOR label_path path = {0};
    const char *process_name = NULL;
    uint32_t process = 0;
    VECTOR_EACH(stack, &table->stacks) {
        if (stack->series != series)
            continue;
        path.count = 0;
        if (*stack->process_name) {
            if (stack->process_name != process_name)
                process = process_label(graph, stack->process_name);
            process_name = stack->process_name;
            VECTOR_PUSH(&path, process);
        }
        if (event)
            VECTOR_PUSH(&path, group_label(graph, event));
        if (stack->is_broken)
            VECTOR_PUSH(&path, group_label(graph, BROKEN_STACK_NAME));
        for (size_t level = 0; level < stack->depth; level++) {
            uint32_t *label = &labels[table->frame_numbers.items[stack->first + level]];
            if (!*label)
                *label = frame_label(graph, stack_table_frame(table, stack, level),
                                     !graph->merges_kinds || (!series && !graph->has_base));
            VECTOR_PUSH(&path, *label);
        }
        add_path(graph, &path, side, scaled(named_stack_exactly(stack), factor));
    }
}

void flame_graph_add(struct flame_graph *graph, const struct stack_table *table, const struct weighing *weighing,
                     enum flame_side side)
{
    add_root(graph);
    add_series(graph, table, weighing, NULL, side);
    VECTOR_EACH(series, &weighing->shown)
        add_series(graph, table, weighing, *series, side);
}

static void normalize_base(struct flame_graph *graph)
{
    fine_weight shown = 0, base = 0;
    VECTOR_EACH(node, &graph->nodes) {
        shown += node->self[FLAME_SHOWN];
        base += node->self[FLAME_BASE];
    }
    for (size_t i = 0; base && i < graph->nodes.count; i++) {
        fine_weight *weight = &graph->nodes.items[i].self[FLAME_BASE];
        *weight = scaled(*weight, (long double)shown / (long double)base);
    }
}

static int compare_edges(const void *left, const void *right, void *labels)
{
    const struct flame_edge *a = left, *b = right;
    ORDER_BY(a->parent, b->parent);
    const struct flame_label *first = (struct flame_label *)labels + a->label,
                             *second = (struct flame_label *)labels + b->label;
    int order = strcmp(first->name, second->name);
    return order ? order : compare_u64(first->kind, second->kind);
}

/* A parent is always older than its children, so plain loops do, however deep the stacks are. */
void flame_graph_finish(struct flame_graph *graph)
{
    add_root(graph);
    normalize_base(graph);
    size_t count = graph->nodes.count;
    struct flame_node *nodes = graph->nodes.items;
    AUTO_FREE uint32_t *descendants = memory_zeroed(count, sizeof *descendants);
    for (size_t i = count; i-- > 0;) {
        for (size_t side = 0; side < COUNT_OF(nodes[i].total); side++) {
            nodes[i].total[side] += nodes[i].self[side];
            nodes[nodes[i].parent].total[side] += i ? nodes[i].total[side] : 0;
        }
        descendants[nodes[i].parent] += i ? descendants[i] + 1 : 0;
    }
    if (graph->edges.count)
        qsort_r(graph->edges.items, graph->edges.count, sizeof *graph->edges.items, compare_edges, graph->labels.items);

    AUTO_FREE uint32_t *places = memory_zeroed(count, sizeof *places);
    struct flame_node *sorted = memory_zeroed(count, sizeof *sorted);
    sorted[0] = nodes[0];
    uint32_t next = 0;
    VECTOR_EACH(edge, &graph->edges) {
        if (edge == graph->edges.items || edge->parent != edge[-1].parent)
            next = places[edge->parent] + 1;
        places[edge->child] = next;
        sorted[next] = nodes[edge->child];
        sorted[next].parent = places[edge->parent];
        next += descendants[edge->child] + 1;
    }
    free(nodes);
    graph->nodes.items = sorted;
    graph->nodes.capacity = count;
    MAP_DEINIT(&graph->edges);
}

void flame_graph_deinit(struct flame_graph *graph)
{
    VECTOR_DEINIT(&graph->nodes);
    MAP_DEINIT(&graph->labels);
    MAP_DEINIT(&graph->edges);
    interner_deinit(&graph->names);
}

struct weight_text text_of_weight(fine_weight weight, bool grouped)
{
    struct weight_text result = {0};
    char backwards[sizeof result.text];
    size_t length = 0;
    uint32_t fraction = (uint32_t)(weight % WEIGHT_ONE);
    for (int i = 0; i < WEIGHT_DECIMALS; i++, fraction /= 10)
        if (length || fraction % 10)
            backwards[length++] = (char)('0' + fraction % 10);
    if (length)
        backwards[length++] = '.';
    weight /= WEIGHT_ONE;
    for (int digits = 0; weight || !digits; digits++, weight /= 10) {
        if (grouped && digits && digits % 3 == 0)
            backwards[length++] = ',';
        backwards[length++] = (char)('0' + (int)(weight % 10));
    }
    for (size_t i = 0; i < length; i++)
        result.text[i] = backwards[length - 1 - i];
    return result;
}

void flame_graph_judge_base(const struct flame_graph *graph, const char *base_measure, const char *measure,
                            struct warnings *warnings)
{
    if (base_measure && measure && strcmp(base_measure, measure) != 0)
        warnings_add(warnings, error_detail(error_new("the base measures %s, but the graph %s", base_measure, measure),
                                            "The colours show more than a change. Record both with the same event."));
    bool shares_frame = false;
    VECTOR_EACH(node, &graph->nodes)
        shares_frame |= node->depth && node->total[FLAME_BASE] && node->total[FLAME_SHOWN];
    if (!shares_frame)
        warnings_add(warnings,
                     error_detail(error_new("no stack begins as one of the base does, so all of them count as new"),
                                  "Stacks begin with the name of their process: run both builds under one name."));
}
