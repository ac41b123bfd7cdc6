#include "convert/linker/unlinked.h"

/* Above all programs, and below the kernel. */
static const uint64_t FIRST_MADE_UP = UINT64_C(1) << 62;

#define MAKE_OWN(vector)                                                                                               \
    do {                                                                                                               \
        __typeof__(*(vector)) borrowed = *(vector);                                                                    \
        *(vector) = (__typeof__(borrowed)){0};                                                                         \
        VECTOR_APPEND(vector, &borrowed);                                                                              \
    } while (0)

void unlinked_init(struct unlinked *code, const struct hot_code *real, const struct probes *probes)
{
    *code = (struct unlinked){.hot = *real, .probes = *probes, .real = real};
    MAKE_OWN(&code->hot.graphs);
    MAKE_OWN(&code->probes.list);
}

struct flow_graph *unlinked_own(struct unlinked *code, size_t number)
{
    struct flow_graph *graph = &code->hot.graphs.items[number];
    if (MAP_FIND(&code->owned, number, 0))
        return graph;
    MAP_PUT(&code->owned, number, 0);
    MAKE_OWN(&graph->instructions);
    MAKE_OWN(&graph->edges);
    MAKE_OWN(&graph->branches);
    return graph;
}

static const struct source_function *move_source(struct unlinked *code, const struct source_function *source,
                                                 uint64_t shift)
{
    struct source_function *moved = ARENA_NEW(&code->arena, struct source_function);
    VECTOR_PUSH(&code->sources, moved);
    *moved = *source;
    moved->entry += shift;
    MAKE_OWN(&moved->ranges);
    MAKE_OWN(&moved->intervals);
    VECTOR_EACH(range, &moved->ranges)
        *range = (struct address_range){range->start + shift, range->end + shift};
    VECTOR_EACH(interval, &moved->intervals) {
        interval->start += shift;
        interval->end += shift;
    }
    MAKE_OWN(&moved->statements);
    VECTOR_EACH(statement, &moved->statements)
        statement->address += shift;
    return moved;
}

size_t unlinked_add(struct unlinked *code, const struct flow_graph *graph, const struct source_function *source)
{
    const struct flow_graph original = *graph;
    size_t number = code->hot.graphs.count, count = original.instructions.count;
    uint64_t first = count ? original.instructions.items[0].decoded.address : original.entry;
    uint64_t last = count ? original.instructions.items[count - 1].decoded.address : original.entry;
    uint64_t start = code->hot.made_up.count ? VECTOR_LAST(&code->hot.made_up)->end : FIRST_MADE_UP;
    uint64_t shift = start - first;
    VECTOR_PUSH(&code->hot.made_up, (struct made_up_code){start, last + shift + UINT8_MAX, number});
    VECTOR_PUSH(&code->hot.graphs, original);
    struct flow_graph *copy = unlinked_own(code, number);
    copy->source = move_source(code, source, shift);
    copy->name = source->frame->name;
    copy->entry += shift;
    VECTOR_EACH(instruction, &copy->instructions) {
        instruction->decoded.address += shift;
        if (flow_graph_instruction_at(&original, instruction->decoded.target))
            instruction->decoded.target += shift;
    }
    VECTOR_EACH(branch, &copy->branches) {
        branch->from += shift;
        if (flow_graph_instruction_at(&original, branch->to))
            branch->to += shift;
    }
    return number;
}

void unlinked_deinit(struct unlinked *code)
{
    VECTOR_EACH(owned, &code->owned) {
        struct flow_graph *graph = &code->hot.graphs.items[owned->key];
        VECTOR_DEINIT(&graph->instructions);
        VECTOR_DEINIT(&graph->edges);
        VECTOR_DEINIT(&graph->branches);
    }
    VECTOR_EACH(source, &code->sources) {
        VECTOR_DEINIT(&(*source)->ranges);
        VECTOR_DEINIT(&(*source)->intervals);
        VECTOR_DEINIT(&(*source)->statements);
    }
    VECTOR_DEINIT(&code->hot.graphs);
    VECTOR_DEINIT(&code->hot.made_up);
    VECTOR_DEINIT(&code->probes.list);
    VECTOR_DEINIT(&code->sources);
    VECTOR_DEINIT(&code->twins);
    MAP_DEINIT(&code->owned);
    MAP_DEINIT(&code->passed);
    arena_deinit(&code->arena);
}
