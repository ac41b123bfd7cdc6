#include "views/annotate/annotate_binary.h"

#include "binary/bolt_map.h"
#include "binary/names/debug_package.h"
#include "convert/estimate/trace_correction.h"
#include "convert/flow/patched_code.h"

uint64_t counted_binary_address(const struct counted_binary *counted, const struct module *module, uint64_t place)
{
    uint64_t address;
    return place != PLACE_OUTSIDE && module_address(module, counted->binary, place, &address) ? address : PLACE_OUTSIDE;
}

static uint64_t address_of(const void *context, const struct tally *tally, uint64_t place)
{
    return counted_binary_address(context, tally->module, place);
}

static void add_to(uint64_t *sum, uint64_t amount)
{
    *sum = add_saturating(*sum, amount);
}

struct series_weight annotate_stack_weight(const struct scale *scale, const struct series *series)
{
    struct series_weight weight = scale_of_series(scale, series);
    if (!weight.is_dithered)
        weight.weight = 1;
    return weight;
}

void counted_binary_add_stacks(struct counted_binary *counted, const struct tally *tally, const struct scale *scale)
{
    struct series_weight weight = annotate_stack_weight(scale, tally->series);
    code_counts_add_stacks(&counted->code, tally, &weight, address_of, counted);
}

void counted_binary_add_samples(struct counted_binary *counted, const struct tally *tally, size_t column, double scale)
{
    VECTOR_EACH(sampled, &tally->addresses) {
        uint64_t address = address_of(counted, tally, sampled->place);
        if (address == PLACE_OUTSIDE)
            continue;
        MAP_PUT(&counted->code.frames, address, 0);
        annotated_amount_add(&MAP_PUT(&counted->amounts, address, column)->amount,
                             (struct annotated_amount){sampled->count, scale_count(scale, sampled->period_sum)});
    }
    VECTOR_EACH(load, &tally->loads) {
        struct load_count *sum = MAP_PUT(&counted->loads, address_of(counted, tally, load->place), load->data_source);
        add_to(&sum->count, load->count);
        add_to(&sum->latency_sum, load->latency_sum);
        add_to(&sum->with_latency, load->with_latency);
    }
}

struct error *counted_binary_decode(struct counted_binary *counted, bool by_symbols,
                                    const struct conversion *conversion)
{
    hot_code_deinit(&counted->hot);
    MAP_SORT(&counted->amounts);
    MAP_SORT(&counted->loads);
    counted->code.by_symbols = by_symbols;
    counted->code.is_patched = binary_is_kernel(counted->binary);
    TRY(hot_code_build(&counted->hot, counted->binary, &counted->code, conversion->options.jobs, conversion->warnings));
    traces_correct(&counted->hot, &counted->code, conversion);
    return NULL;
}

const struct flow_instruction *counted_binary_locate(const struct counted_binary *counted, uint64_t address,
                                                     const struct flow_graph **graph)
{
    *graph = hot_code_graph_at(&counted->hot, address);
    if (!*graph)
        return NULL;
    return counted->hot.is_patched ? patched_code_instruction_at(*graph, address)
                                   : flow_graph_instruction_at(*graph, address);
}

char *counted_binary_advice_on_lines(const struct counted_binary *counted)
{
    if (counted->code.by_symbols || binary_has_debug_info(counted->binary) ||
        code_names_have_lines(counted->code.names))
        return NULL;
    if (binary_is_from_bolt(counted->binary))
        return string_copy("run llvm-bolt with -update-debug-sections");
    char *advice = debug_package_advice(counted->binary);
    return advice ? advice : string_copy("build it with -g");
}

void counted_binary_deinit(struct counted_binary *counted)
{
    hot_code_deinit(&counted->hot);
    code_counts_deinit(&counted->code);
    MAP_DEINIT(&counted->amounts);
    MAP_DEINIT(&counted->loads);
    MAP_DEINIT(&counted->stacked);
}
