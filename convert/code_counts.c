#include "convert/code_counts.h"

#include "convert/kernel.h"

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

/* A caller's code is needed even if none of it was sampled. The byte before a return address lies in the call. */
static void add_frames(struct code_counts *code, const struct binary *binary, const struct tally *tally)
{
    CLEANUP(path_deinit) struct path path = {0};
    for (size_t number = 0; number < tally->paths.counts.count; number++) {
        path_set_read_chain(&tally->paths, number, &path);
        for (size_t i = 0; i < path.chain.count; i++) {
            uint64_t place = path.chain.items[i] - (i > 0 && path.chain.items[i] != PLACE_OUTSIDE);
            uint64_t address = address_of(code, binary, holds_offsets(code, tally), place);
            if (address != PLACE_OUTSIDE)
                MAP_PUT(&code->frames, address, 0);
        }
    }
}

static void add_scaled(uint64_t *sum, double weight, uint64_t count)
{
    *sum = add_saturating(*sum, scale_count(weight, count));
}

static void add_stacks(struct code_counts *code, const struct binary *binary, const struct tally *tally, double weight)
{
    add_frames(code, binary, tally);
    code->has_software_stacks |= tally->range_total && tally->series->event.source == SOURCE_SOFTWARE;
    VECTOR_EACH(range, &tally->ranges) {
        uint64_t first = address_of(code, binary, holds_offsets(code, tally), range->first);
        uint64_t last = address_of(code, binary, holds_offsets(code, tally), range->last);
        bool inside = first <= last && last != PLACE_OUTSIDE;
        add_scaled(inside ? &MAP_PUT(&code->ranges, first, last)->count : &code->outside_code, weight, range->count);
    }
    VECTOR_EACH(branch, &tally->branches) {
        uint64_t from = address_of(code, binary, holds_offsets(code, tally), branch->from);
        uint64_t to = address_of(code, binary, holds_offsets(code, tally), branch->to);
        if (from == PLACE_OUTSIDE && to == PLACE_OUTSIDE)
            continue;
        struct branch_count *sum = MAP_PUT(&code->branches, from, to);
        add_scaled(&sum->count, weight, branch->count);
        add_scaled(&sum->mispredicted, weight, branch->mispredicted);
        add_scaled(&sum->cycles, weight, branch->cycles);
    }
}

static void add_addresses(struct code_counts *code, const struct binary *binary, const struct tally *tally,
                          double weight)
{
    add_to_count(&code->samples, tally->samples);
    add_scaled(&code->scaled_samples, weight, tally->samples);
    VECTOR_EACH(sampled, &tally->addresses) {
        uint64_t address = address_of(code, binary, holds_offsets(code, tally), sampled->place);
        bool inside = address != PLACE_OUTSIDE;
        add_scaled(inside ? &MAP_PUT(&code->addresses, address, 0)->count : &code->outside_code, weight,
                   sampled->count);
    }
}

static uint64_t address_of_frame(const struct code_counts *code, const struct binary *binary,
                                 const struct module *module, const struct stack_frame *frame)
{
    return frame->module == module ? address_of(code, binary, true, frame->place) : PLACE_OUTSIDE;
}

static void add_callers(struct code_counts *code, const struct binary *binary, const struct module *module,
                        const struct module *program, const struct call_stacks *stacks, const struct scale *scale)
{
    for (size_t i = 0; i < stacks->sums.count; i++) {
        const struct call_stack *stack = call_stacks_at(stacks, i);
        if ((program && stack->program != program) || scale_uses_stacks(scale, stack->series))
            continue;
        uint64_t samples = scale_count(scale_weight(scale, stack->series), stacks->sums.items[i].samples);
        for (size_t level = 1; samples && level < stack->depth; level++) {
            uint64_t callee = address_of_frame(code, binary, module, call_stacks_frame(stacks, stack, level - 1));
            uint64_t caller = address_of_frame(code, binary, module, call_stacks_frame(stacks, stack, level));
            callee -= level > 1 && callee != PLACE_OUTSIDE;
            if (callee != PLACE_OUTSIDE || caller != PLACE_OUTSIDE)
                add_scaled(&MAP_PUT(&code->callers, caller, callee)->samples, 1, samples);
        }
    }
}

void code_counts_add(struct code_counts *code, const struct binary *binary, const struct module *module,
                     const struct module *program, const struct counts *counts, const struct scale *scale)
{
    code->origin = module->kind == MODULE_KERNEL ? kernel_origin(module, binary) : 0;
    code->is_patched |= module->kind == MODULE_KERNEL || binary_is_kernel(binary);
    VECTOR_EACH(tally, &counts->tallies) {
        double weight = tally_belongs(*tally, module, program) ? scale_weight(scale, (*tally)->series) : 0;
        if (weight > 0 && scale_uses_stacks(scale, (*tally)->series))
            add_stacks(code, binary, *tally, weight);
        else if (weight > 0)
            add_addresses(code, binary, *tally, weight);
    }
    if (counts->keeps_callers && module->kind == MODULE_FILE)
        add_callers(code, binary, module, program, &counts->call_stacks, scale);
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
    VECTOR_EACH(frame, &code->frames)
        VECTOR_PUSH(addresses, frame->place);
    u64_vector_sort_unique(addresses);
}

void code_counts_deinit(struct code_counts *code)
{
    MAP_DEINIT(&code->ranges);
    MAP_DEINIT(&code->branches);
    MAP_DEINIT(&code->addresses);
    MAP_DEINIT(&code->frames);
    MAP_DEINIT(&code->callers);
}
