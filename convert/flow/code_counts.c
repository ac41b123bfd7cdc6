#include "convert/flow/code_counts.h"

#include "convert/flow/kernel_origin.h"
#include "counts/shelf.h"

static uint64_t address_of(const struct code_counts *code, const struct binary *binary, bool is_offset, uint64_t place)
{
    uint64_t address = code->origin + place;
    if (place == PLACE_OUTSIDE || (is_offset && !binary_address_of_offset(binary, place, &address)))
        return PLACE_OUTSIDE;
    return binary_code_at(binary, address).size ? address : PLACE_OUTSIDE;
}

static bool holds_offsets(const struct code_counts *code, const struct tally *tally)
{
    return tally->module->kind == MODULE_UNMAPPED ? code->unmapped_are_offsets : tally->module->kind != MODULE_KERNEL;
}

uint64_t tally_address(const struct tally *tally, const struct binary *binary, bool unmapped_are_offsets,
                       uint64_t place)
{
    struct code_counts code = {.unmapped_are_offsets = unmapped_are_offsets};
    code.origin = tally->module->kind == MODULE_KERNEL ? kernel_origin(tally->module, binary) : 0;
    return address_of(&code, binary, holds_offsets(&code, tally), place);
}

struct frame_lister {
    struct code_counts *code;
    const struct binary *binary;
    bool are_offsets;
};

/* The byte before a return address lies in the call. */
static void add_chain(void *context, const struct path *path, uint64_t count)
{
    (void)count;
    const struct frame_lister *lister = context;
    for (size_t i = 0; i < path->chain.count; i++) {
        uint64_t place = path->chain.items[i] - (i > 0 && path->chain.items[i] != PLACE_OUTSIDE);
        uint64_t address = address_of(lister->code, lister->binary, lister->are_offsets, place);
        if (address != PLACE_OUTSIDE)
            MAP_PUT(&lister->code->frames, address, 0);
    }
}

/* A caller's code is needed even if none of it was sampled. Unwinding reads the paths again, and reports a failure. */
static void add_frames(struct code_counts *code, const struct binary *binary, const struct tally *tally)
{
    struct frame_lister lister = {code, binary, holds_offsets(code, tally)};
    error_destroy(path_set_visit(&tally->paths, PATH_CHAIN_ONLY, add_chain, &lister));
}

static void add_scaled(uint64_t *sum, double weight, uint64_t count)
{
    *sum = add_saturating(*sum, scale_count(weight, count));
}

void code_counts_add_stacks(struct code_counts *code, const struct tally *tally, const struct series_weight *weight,
                            place_locator *locate, const void *context)
{
    code->has_software_stacks |= tally->range_total && tally->series->event.source == SOURCE_SOFTWARE;
    code->has_hardware_stacks |= tally->range_total && tally->series->event.source == SOURCE_HARDWARE;
    CLEANUP(tally_view_deinit) struct tally_view view = {0};
    tally = tally_open(tally, &view);
    /* A range is rounded like the branch that ends it. */
    VECTOR_EACH(range, &tally->ranges) {
        uint64_t first = locate(context, tally, range->first), last = locate(context, tally, range->last);
        bool inside = first <= last && last != PLACE_OUTSIDE;
        add_to_count(inside ? &MAP_PUT(&code->ranges, first, last)->count : &code->outside_code,
                     scale_count_of(weight, range->count, last));
        uint64_t surplus =
            scale_count_of(&(struct series_weight){.weight = weight->surplus, .is_dithered = true}, range->count, last);
        if (surplus)
            add_to_count(inside ? &MAP_PUT(&code->surplus, first, last)->count : &code->outside_code, surplus);
    }
    VECTOR_EACH(branch, &tally->branches) {
        if (place_is_relayed(branch->from)) {
            uint64_t site = locate(context, tally, branch->from - PLACE_RELAYED);
            uint64_t target =
                place_is_relayed(branch->to) ? locate(context, tally, branch->to - PLACE_RELAYED) : PLACE_OUTSIDE;
            add_to_count(&MAP_PUT(&code->relays, site, target)->count, scale_count_of(weight, branch->count, site));
            continue;
        }
        uint64_t from = locate(context, tally, branch->from), to = locate(context, tally, branch->to);
        if (from == PLACE_OUTSIDE && to == PLACE_OUTSIDE)
            continue;
        struct branch_count *sum = MAP_PUT(&code->branches, from, to);
        add_to_count(&sum->count, scale_count_of(weight, branch->count, from == PLACE_OUTSIDE ? to : from));
        add_scaled(&sum->mispredicted, weight->weight, branch->mispredicted);
        add_scaled(&sum->cycles, weight->weight, branch->cycles);
    }
    for (size_t i = 0; weight->per_untraced > 0 && i < tally->addresses.count; i++) {
        const struct address_count *tick = &tally->addresses.items[i];
        uint64_t address = locate(context, tally, tick->place), amount = scale_untraced(weight, tick);
        if (amount)
            add_to_count(address == PLACE_OUTSIDE ? &code->outside_code : &MAP_PUT(&code->untraced, address, 0)->count,
                         amount);
    }
}

void branch_count_multiply(struct branch_count *branch, double factor)
{
    branch->count = scale_count(factor, branch->count);
    branch->mispredicted = scale_count(factor, branch->mispredicted);
    branch->cycles = scale_count(factor, branch->cycles);
}

struct layout {
    const struct code_counts *code;
    const struct binary *binary;
};

static uint64_t locate_in_layout(const void *context, const struct tally *tally, uint64_t place)
{
    const struct layout *layout = context;
    return address_of(layout->code, layout->binary, holds_offsets(layout->code, tally), place);
}

static void add_addresses(struct code_counts *code, const struct binary *binary, const struct tally *tally,
                          double weight)
{
    add_to_count(&code->samples, tally->samples);
    add_scaled(&code->scaled_samples, weight, tally->samples);
    bool is_exact = series_is_exact(tally->series);
    CLEANUP(tally_view_deinit) struct tally_view view = {0};
    tally = tally_open_addresses(tally, &view);
    VECTOR_EACH(sampled, &tally->addresses) {
        uint64_t address = address_of(code, binary, holds_offsets(code, tally), sampled->place);
        bool inside = address != PLACE_OUTSIDE;
        add_scaled(inside ? &MAP_PUT(&code->addresses, address, 0)->count : &code->outside_code, weight,
                   sampled->count);
        if (inside && is_exact)
            add_scaled(&MAP_PUT(&code->exact, address, 0)->count, weight, sampled->count);
    }
}

static uint64_t address_of_frame(const struct code_counts *code, const struct binary *binary,
                                 const struct module *module, const struct stack_frame *frame)
{
    return frame->module == module ? address_of(code, binary, true, frame->place) : PLACE_OUTSIDE;
}

/* Scaled only once they are summed, so that it does not matter how the stacks were grouped. */
static void add_callers(struct code_counts *code, const struct binary *binary, const struct module *module,
                        const struct module *program, const struct call_stacks *stacks, const struct series *series,
                        double weight)
{
    AUTO_MAP __typeof__(code->callers) pairs = {0};
    for (size_t i = 0; i < stacks->sums.count; i++) {
        const struct call_stack *stack = call_stacks_at(stacks, i);
        if ((program && stack->program != program) || stack->series != series)
            continue;
        for (size_t level = 1; level < stack->depth; level++) {
            uint64_t callee = address_of_frame(code, binary, module, call_stacks_frame(stacks, stack, level - 1));
            uint64_t caller = address_of_frame(code, binary, module, call_stacks_frame(stacks, stack, level));
            callee -= level > 1 && callee != PLACE_OUTSIDE;
            if (callee != PLACE_OUTSIDE || caller != PLACE_OUTSIDE)
                add_to_count(&MAP_PUT(&pairs, caller, callee)->samples, stacks->sums.items[i].samples);
        }
    }
    MAP_SORT(&pairs);
    VECTOR_EACH(pair, &pairs)
        if (scale_count(weight, pair->samples))
            add_scaled(&MAP_PUT(&code->callers, pair->return_address, pair->callee)->samples, weight, pair->samples);
}

void code_counts_add(struct code_counts *code, const struct binary *binary, const struct module *module,
                     const struct module *program, const struct counts *counts, const struct scale *scale)
{
    code->origin = module->kind == MODULE_KERNEL ? kernel_origin(module, binary) : 0;
    code->is_patched |= module->kind == MODULE_KERNEL || binary_is_kernel(binary);
    VECTOR_EACH(tally, &counts->tallies) {
        if (!tally_belongs(*tally, module, program))
            continue;
        struct series_weight weight = scale_of_series(scale, (*tally)->series);
        if (weight.from_stacks || weight.per_untraced > 0) {
            add_frames(code, binary, *tally);
            code_counts_add_stacks(code, *tally, &weight, locate_in_layout, &(struct layout){code, binary});
        } else if (weight.weight > 0) {
            add_addresses(code, binary, *tally, weight.weight);
        }
    }
    VECTOR_EACH(series, &counts->series)
        if (code->with_callers && module->kind == MODULE_FILE && !scale_uses_stacks(scale, *series))
            add_callers(code, binary, module, program, &counts->call_stacks, *series, scale_weight(scale, *series));
}

void code_counts_list_addresses(const struct code_counts *code, u64_vector *addresses)
{
    VECTOR_EACH(range, &code->ranges) {
        VECTOR_PUSH(addresses, range->first);
        VECTOR_PUSH(addresses, range->last);
    }
    VECTOR_EACH(branch, &code->branches) {
        if (branch->from != PLACE_OUTSIDE)
            VECTOR_PUSH(addresses, branch->from);
        if (branch->to != PLACE_OUTSIDE)
            VECTOR_PUSH(addresses, branch->to);
    }
    VECTOR_EACH(sampled, &code->addresses)
        VECTOR_PUSH(addresses, sampled->place);
    VECTOR_EACH(tick, &code->untraced)
        VECTOR_PUSH(addresses, tick->place);
    VECTOR_EACH(frame, &code->frames)
        VECTOR_PUSH(addresses, frame->place);
    u64_vector_sort_unique(addresses);
}

void code_counts_deinit(struct code_counts *code)
{
    MAP_DEINIT(&code->ranges);
    MAP_DEINIT(&code->surplus);
    MAP_DEINIT(&code->branches);
    MAP_DEINIT(&code->relays);
    MAP_DEINIT(&code->addresses);
    MAP_DEINIT(&code->exact);
    MAP_DEINIT(&code->untraced);
    MAP_DEINIT(&code->frames);
    MAP_DEINIT(&code->callers);
}
