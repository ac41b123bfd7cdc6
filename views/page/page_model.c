#include "views/page/page_model.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "views/page/page_thinning.h"

#include <string.h>

enum {
    MOST_SAMPLES = 1200000
};

static const char *intern(struct page_model *model, const char *text)
{
    return interner_string(&model->strings, text_or_empty(text));
}

/* Folded stacks come first, and have no call stack. */
static size_t folded_count(const struct view_inputs *view)
{
    return view->unweighed.count - view->counts.call_stacks.sums.count;
}

static const struct call_stack *call_stack_of(const struct view_inputs *view, size_t number)
{
    size_t folded = folded_count(view);
    return number < folded ? NULL : call_stacks_at(&view->counts.call_stacks, number - folded);
}

static uint32_t number_lane(struct page_model *model, uint32_t side, size_t number)
{
    const struct view_inputs *view = model->sides[side].view;
    const struct named_stack *stack = &view->unweighed.items[number];
    const struct call_stack *raw = call_stack_of(view, number);
    const struct module *program = raw && model->store_labels ? raw->program : NULL;
    bool has_ids = raw && !model->store_labels;
    struct page_lane lane = {
        .process = intern(model, model->store_labels ? NULL : stack->process_name),
        .thread = intern(model, model->store_labels && stack->tid < 0 ? NULL : stack->thread_name),
        .program = intern(model, program ? path_base_name(program->path) : NULL),
        .build = intern(model, program && program->build_id.size ? build_id_format(&program->build_id).text : NULL),
        .pid = has_ids ? stack->pid : PID_UNKNOWN,
        .tid = has_ids ? stack->tid : PID_UNKNOWN,
        .debut = program ? binary_source_debut(&view->conversion.options.source, program).first / SECOND_NS : 0,
        .side = side};
    return (uint32_t)interner_add(&model->lanes, &lane, sizeof lane);
}

struct side_weights {
    struct weighing running;
    bool turns_into_time; /* the weights are cycles, whose time is known */
};

static void side_weights_deinit(struct side_weights *weights)
{
    weighing_deinit(&weights->running);
}

static void add_sample(struct page_model *model, const struct side_weights *weights, const struct series *series,
                       struct page_sample sample)
{
    if (!series || !series->event.is_off_cpu) {
        if (!weighing_shows(&weights->running, series))
            return;
        sample.weight = weighing_weight(&weights->running, series, sample.count, sample.weight);
        if (weights->turns_into_time)
            sample.weight = weighing_cpu_time(&weights->running, sample.weight);
    }
    VECTOR_PUSH(&model->samples, sample);
}

static struct error *choose_weights(struct page_side *side, struct side_weights *weights)
{
    struct weighing_request request = side->view->weighing.request;
    request.time = TIME_CPU;
    TRY(weighing_init(&weights->running, &side->view->counts, &request, NULL));
    weights->turns_into_time = weights->running.unit == UNIT_EVENTS && weighing_cpu_time(&weights->running, UINT32_MAX);
    bool only_waits = !weights->running.shown.count && !request.has_folded;
    side->unit = weights->turns_into_time || only_waits ? "ns" : weighing_unit_name(&weights->running);
    VECTOR_EACH(series, &weights->running.shown)
        VECTOR_PUSH(&side->events, (*series)->event.name);
    return NULL;
}

static struct error *add_side(struct page_model *model, uint32_t number)
{
    struct page_side *side = &model->sides[number];
    const struct view_inputs *view = side->view;
    CLEANUP(side_weights_deinit) struct side_weights weights = {0};
    TRY(choose_weights(side, &weights));
    AUTO_FREE struct page_sample *rests = memory_zeroed(view->unweighed.count + 1, sizeof *rests);
    uint64_t first_hour = UINT64_MAX;
    for (uint32_t i = 0; i < view->unweighed.count; i++) {
        const struct named_stack *stack = &view->unweighed.items[i];
        rests[i] = (struct page_sample){0, stack->weight, stack->samples, i, number, number_lane(model, number, i), 0};
        if (i >= folded_count(view))
            VECTOR_PUSH(&side->lanes, rests[i].lane);
        if (model->store_labels && stack->tid >= 0) {
            rests[i].time = (uint64_t)stack->tid * 3600 * SECOND_NS;
            first_hour = MIN_OF(first_hour, rests[i].time);
        }
    }
    VECTOR_EACH(timed, &side->view->counts.call_stacks.timed) {
        struct page_sample *rest = &rests[folded_count(side->view) + timed->stack], sample = *rest;
        sample.time = timed->time;
        sample.weight = timed->period;
        sample.count = 1;
        rest->weight -= MIN_OF(rest->weight, timed->period);
        rest->count--;
        add_sample(model, &weights, view->unweighed.items[sample.stack].series, sample);
    }
    for (size_t i = 0; i < view->unweighed.count; i++) {
        if (!rests[i].count)
            continue;
        side->has_untimed |= !model->store_labels;
        if (!rests[i].time && first_hour != UINT64_MAX)
            rests[i].time = first_hour;
        add_sample(model, &weights, view->unweighed.items[i].series, rests[i]);
    }
    return NULL;
}

/* Builds that are compared have other paths, and two recordings may even name the program differently. */
static uint32_t number_function(struct page_model *model, const struct named_frame *frame)
{
    const char *binary = model->sides[PAGE_BASE].view ? NULL
                         : model->store_labels        ? path_base_name(frame->binary)
                                                      : frame->binary;
    struct page_function function = {intern(model, frame->function), intern(model, frame->symbol),
                                     intern(model, binary)};
    size_t number = interner_add(&model->functions, &function, sizeof function);
    if (number == model->facts.count)
        VECTOR_PUSH(&model->facts, (struct page_function_facts){intern(model, frame->binary),
                                                                intern(model, frame->file), false, frame->in_kernel});
    model->facts.items[number].is_called |= !frame->is_inlined;
    return (uint32_t)number;
}

static uint32_t number_child(struct page_model *model, uint32_t parent, uint32_t function)
{
    const struct page_node *node = MAP_PUT(&model->nodes, parent, function);
    return (uint32_t)(node - model->nodes.items) + 1;
}

static uint32_t number_node(struct page_model *model, const struct stack_table *table, const struct named_stack *stack,
                            uint32_t *frame_functions)
{
    uint32_t node = 0;
    if (stack->is_broken || !stack->depth) {
        struct named_frame frame = {.function = stack->depth ? BROKEN_STACK_NAME : "[unknown]", .binary = ""};
        node = number_child(model, 0, number_function(model, &frame));
    }
    for (size_t level = 0; level < stack->depth; level++) {
        uint32_t *function = &frame_functions[table->frame_numbers.items[stack->first + level]];
        if (!*function)
            *function = number_function(model, stack_table_frame(table, stack, level)) + 1;
        node = number_child(model, node, *function - 1);
    }
    return node;
}

static void index_instructions(const struct page_model *model, number_map *numbers)
{
    uint64_t number = 0;
    for (uint32_t side = 0; side < PAGE_SIDES && model->sides[side].view; side++)
        VECTOR_EACH(function, &model->sides[side].annotation->functions)
            VECTOR_EACH(instruction, &function->instructions)
                MAP_PUT(numbers, (uintptr_t)function->file, instruction->address)->number = ++number;
}

static uint32_t find_instruction(const struct view_inputs *view, size_t number, const number_map *instructions)
{
    const struct call_stack *stack = call_stack_of(view, number);
    if (!stack || !stack->depth)
        return 0;
    const struct stack_frame *leaf = call_stacks_frame(&view->counts.call_stacks, stack, 0);
    const struct module_file *file = MAP_FIND(&view->files.found, (uintptr_t)leaf->module, 0);
    uint64_t address;
    if (!file || !file->binary || !module_address(leaf->module, file->binary, leaf->place, &address))
        return 0;
    const struct map_number *found = MAP_FIND(instructions, (uintptr_t)file->binary, address);
    return found ? (uint32_t)found->number : 0;
}

static void find_sites(struct page_model *model, uint32_t side, const number_map *instructions)
{
    const struct view_inputs *view = model->sides[side].view;
    const struct stack_table *table = &view->stacks;
    /* Both hold numbers + 1, so that 0 is one that is still to be found. */
    AUTO_FREE uint32_t *frame_functions = memory_zeroed(table->frames.entries.count + 1, sizeof *frame_functions);
    AUTO_FREE uint32_t *sites = memory_zeroed(view->unweighed.count + 1, sizeof *sites);
    VECTOR_EACH(sample, &model->samples) {
        if (sample->side != side)
            continue;
        if (!sites[sample->stack]) {
            const struct named_stack *stack = &view->unweighed.items[sample->stack];
            struct page_site site = {number_node(model, table, stack, frame_functions),
                                     find_instruction(view, sample->stack, instructions),
                                     stack->series && stack->series->event.is_off_cpu};
            sites[sample->stack] = (uint32_t)interner_add(&model->sites, &site, sizeof site) + 1;
        }
        sample->site = sites[sample->stack] - 1;
    }
}

static int compare_samples(const void *left, const void *right)
{
    const struct page_sample *a = left, *b = right;
    ORDER_BY(a->time, b->time);
    ORDER_BY(a->side, b->side);
    return compare_u64(a->stack, b->stack);
}

struct error *page_model_build(struct page_model *model)
{
    for (uint32_t side = 0; side < PAGE_SIDES && model->sides[side].view; side++)
        TRY(add_side(model, side));
    VECTOR_SORT(&model->samples, compare_samples);
    page_thin(model, MOST_SAMPLES);
    AUTO_MAP number_map instructions = {0};
    index_instructions(model, &instructions);
    for (uint32_t side = 0; side < PAGE_SIDES && model->sides[side].view; side++)
        find_sites(model, side, &instructions);
    return NULL;
}

void page_model_deinit(struct page_model *model)
{
    for (size_t side = 0; side < PAGE_SIDES; side++) {
        VECTOR_DEINIT(&model->sides[side].events);
        VECTOR_DEINIT(&model->sides[side].lanes);
    }
    interner_deinit(&model->functions);
    interner_deinit(&model->lanes);
    interner_deinit(&model->sites);
    interner_deinit(&model->strings);
    VECTOR_DEINIT(&model->facts);
    MAP_DEINIT(&model->nodes);
    VECTOR_DEINIT(&model->samples);
}
