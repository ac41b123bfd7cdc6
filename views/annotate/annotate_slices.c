/* Finds what each item of the slices adds to in the annotation. */
#include "views/annotate/annotate_binary.h"

#include <string.h>

struct spot {
    const struct flow_graph *graph;
    const struct flow_instruction *counted;
    const struct annotated_instruction *listed; /* NULL if its function is not */
    uint32_t function, number;                  /* as in annotated_item */
};

static uint64_t address_of(const struct item_finder *finder, const struct slice_item *item, uint64_t place)
{
    return counted_binary_address(finder->counted, item->module, place);
}

static struct spot find_spot(const struct item_finder *finder, uint64_t address)
{
    struct spot spot = {0};
    spot.counted = counted_binary_locate(finder->counted, address, &spot.graph);
    const struct map_number *found = spot.counted ? MAP_FIND(finder->functions, (uintptr_t)spot.graph, 0) : NULL;
    if (!found)
        return spot;
    const struct annotated_function *function = &finder->annotation->functions.items[found->number];
    size_t count = VECTOR_COUNT_UP_TO(&function->instructions, spot.counted->decoded.address);
    if (count && function->instructions.items[count - 1].address == spot.counted->decoded.address) {
        spot.listed = &function->instructions.items[count - 1];
        spot.function = (uint32_t)found->number + 1;
        spot.number = (uint32_t)count - 1;
    }
    return spot;
}

static void find_range(const struct item_finder *finder, const struct slice_item *item, struct spot first,
                       struct annotated_item *found)
{
    struct spot last = find_spot(finder, address_of(finder, item, item->second));
    if (!first.counted || !last.counted || first.graph != last.graph ||
        !flow_graph_is_straight(first.graph, first.counted, last.counted))
        return;
    found->length = (uint32_t)(last.counted - first.counted) + 1;
    found->function = last.listed ? first.function : 0;
    found->detail = last.number;
}

static void find_branch(const struct item_finder *finder, const struct slice_item *item, struct spot from,
                        struct annotated_item *found)
{
    uint64_t target = address_of(finder, item, item->second);
    struct spot to = item->kind == SLICE_BRANCH ? find_spot(finder, target) : (struct spot){0};
    found->callee = to.listed && to.graph->entry == target ? to.function : 0;
    /* Ranges tell all about a direct branch, unless the hardware has told more. */
    if (!from.listed || !(from.listed->target_count || from.listed->mispredicted || from.listed->cycles))
        return;
    found->function = from.function;
    while (found->detail < from.listed->target_count &&
           from.listed->targets[found->detail].address != (target == PLACE_OUTSIDE ? 0 : target))
        found->detail++;
}

static uint32_t number_level(const struct annotated_instruction *instruction, uint64_t data_source)
{
    AUTO_FREE char *name = annotate_level_name(data_source);
    uint32_t number = 0;
    while (number < instruction->level_count && strcmp(instruction->levels[number].name, name) != 0)
        number++;
    return number;
}

static uint32_t grain_of(const struct series_weight *weight)
{
    return weight->is_dithered ? (uint32_t)MIN_OF(scale_count(weight->grain, ANNOTATION_GRAINS), UINT32_MAX) : 0;
}

struct annotated_item annotate_item(const struct item_finder *finder, const struct slice_item *item)
{
    struct series_weight weight = annotate_stack_weight(finder->scale, item->series);
    struct annotated_item found = {.weight = 1};
    /* The page's own samples give the first column. */
    bool has_column = finder->column && finder->column < ANNOTATION_MOST_COLUMNS;
    if (item->kind == SLICE_ALL_SAMPLES || item->kind == SLICE_ALL_PERIODS) {
        found.is_total = item->kind == SLICE_ALL_SAMPLES ? item->series->branch_entries > 0 : has_column;
        found.detail = item->kind == SLICE_ALL_PERIODS ? (uint32_t)finder->column : grain_of(&weight);
        found.grain = item->kind == SLICE_ALL_PERIODS ? grain_of(&weight) : 0;
        found.instruction = item->series->trace_class;
        return found;
    }
    if (!finder->counted)
        return found;
    struct spot spot = find_spot(finder, address_of(finder, item, item->place));
    found.instruction = spot.number;
    if (item->kind == SLICE_RANGE) {
        found.weight = weight.weight + weight.surplus;
        find_range(finder, item, spot, &found);
    } else if (item->kind <= SLICE_CYCLES) {
        found.weight = weight.weight + weight.surplus;
        if (!place_is_relayed(item->place))
            find_branch(finder, item, spot, &found);
    } else if (item->kind <= SLICE_PERIODS) {
        found.function = has_column ? spot.function : 0;
        found.detail = (uint32_t)finder->column;
    } else if (item->kind == SLICE_UNTRACED) {
        found.function = weight.per_untraced > 0 ? spot.function : 0;
        found.instruction = 0;
        found.weight = weight.per_untraced;
    } else if (spot.listed && finder->column < ANNOTATION_MOST_COLUMNS) {
        found.function = spot.function;
        found.detail = item->kind == SLICE_LOADS ? number_level(spot.listed, item->second) : 0;
    }
    return found;
}
