/* Names the places in call stacks. Each distinct place is looked up once, and each binary's debug info read once. */
#include "convert/stack_table.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "convert/perf_map.h"

/* The frames that one place expands to, innermost first. */
struct named_place {
    uint64_t module, place;
    size_t first, count;
};

struct readable_name {
    uint64_t symbol, unused_key;
    const char *function;
};

struct namer {
    struct stack_table *table;
    struct module_files *files;
    MAP(struct named_place) places;
    VECTOR(uint32_t) numbers;
    MAP(struct readable_name) readable;
    struct perf_maps jit;
};

uint64_t call_stack_place(const struct call_stack *stack, size_t level)
{
    const struct stack_frame *frame = &stack->frames[level];
    bool entered_kernel = level > 0 && frame[-1].module && frame[-1].module->kind == MODULE_KERNEL && frame->module &&
                          frame->module->kind != MODULE_KERNEL;
    return frame->place - (level > 0 && !entered_kernel && frame->place > 0);
}

static uint32_t number_symbol(struct namer *namer, struct named_frame frame)
{
    frame.symbol = stack_table_string(namer->table, frame.symbol);
    struct readable_name *name = MAP_PUT(&namer->readable, (uintptr_t)frame.symbol, 0);
    if (!name->function) {
        AUTO_FREE char *function = demangle(frame.symbol);
        name->function = stack_table_string(namer->table, function);
    }
    frame.function = name->function;
    return stack_table_number(namer->table, frame);
}

static void name_address(struct namer *namer, const struct module *module, const struct binary *binary,
                         const struct source_map *map, uint64_t address)
{
    struct named_frame named = {.binary = module->path, .in_kernel = module->kind == MODULE_KERNEL};
    const struct source_function *function = source_map_function_at(map, address);
    const struct source_interval *interval = function ? source_function_interval_at(function, address) : NULL;
    if (!interval) {
        const struct symbol *symbol = binary_symbol_at(binary, address);
        named.symbol = symbol ? symbol->name : NULL;
        if (symbol)
            VECTOR_PUSH(&namer->numbers, number_symbol(namer, named));
        return;
    }
    named.file = interval->file;
    named.line = interval->line;
    for (const struct source_frame *frame = interval->frame; frame; frame = frame->caller) {
        named.symbol = frame->name;
        named.declaration_line = frame->declaration_line;
        named.is_inlined = frame->caller != NULL;
        VECTOR_PUSH(&namer->numbers, number_symbol(namer, named));
        named.file = frame->call_file;
        named.line = frame->call_line;
    }
}

/* The places are one module's. */
static struct error *name_places(struct namer *namer, struct named_place *places, size_t count)
{
    const struct module *module = (const struct module *)places->module;
    const struct binary *binary = module_files_find(namer->files, module);
    if (!binary)
        return NULL;
    CLEANUP(u64_vector_deinit) u64_vector addresses = {0};
    uint64_t address;
    for (size_t i = 0; i < count; i++)
        if (module_address(module, binary, places[i].place, &address))
            VECTOR_PUSH(&addresses, address);
    u64_vector_sort_unique(&addresses);
    const struct conversion *conversion = namer->files->conversion;
    CLEANUP(source_map_deinit) struct source_map map = {0};
    TRY(source_map_build(&map, binary, addresses.items, addresses.count, conversion->options.jobs,
                         conversion->warnings));
    for (size_t i = 0; i < count; i++) {
        places[i].first = namer->numbers.count;
        if (module_address(module, binary, places[i].place, &address))
            name_address(namer, module, binary, &map, address);
        places[i].count = namer->numbers.count - places[i].first;
    }
    return NULL;
}

static struct error *name_all_places(struct namer *namer, const struct call_stacks *stacks)
{
    for (size_t i = 0; i < stacks->sums.count; i++) {
        const struct call_stack *stack = call_stacks_at(stacks, i);
        for (size_t level = 0; level < stack->depth; level++)
            if (!stack->frames[level].symbol)
                MAP_PUT(&namer->places, (uintptr_t)stack->frames[level].module, call_stack_place(stack, level));
    }
    MAP_SORT(&namer->places);
    struct named_place *places = namer->places.items;
    for (size_t first = 0, end; first < namer->places.count; first = end) {
        for (end = first; end < namer->places.count && places[end].module == places[first].module;)
            end++;
        TRY(name_places(namer, places + first, end - first));
    }
    return NULL;
}

/* Text without mappings shows it only by the address or the file. */
static bool is_in_kernel(const struct stack_frame *frame)
{
    if (frame->module && frame->module->kind != MODULE_UNMAPPED)
        return frame->module->kind == MODULE_KERNEL;
    const char *file = frame->path ? path_base_name(frame->path) : "";
    return frame->place >> 63 || text_starts_with(file, "[kernel.") || text_starts_with(file, "vmlinux") ||
           text_ends_with(file, ".ko");
}

/* perf script lists an inlined function at the same address as its caller. */
static bool is_listed_inline(const struct call_stack *stack, size_t level)
{
    const struct stack_frame *frame = &stack->frames[level], *caller = frame + 1;
    return level + 1 < stack->depth && frame->symbol && caller->symbol && frame->symbol != caller->symbol &&
           frame->place && frame->place == caller->place && frame->path == caller->path;
}

static bool may_be_jit_code(const struct call_stack *stack, const struct stack_frame *frame)
{
    return stack->pid > 0 && !frame->symbol &&
           (!frame->module || frame->module->kind == MODULE_OTHER || frame->module->kind == MODULE_UNMAPPED);
}

static void name_jit_code(struct namer *namer, const struct call_stacks *stacks)
{
    for (size_t i = 0; i < stacks->sums.count; i++) {
        const struct call_stack *stack = call_stacks_at(stacks, i);
        for (size_t level = 0; level < stack->depth; level++)
            if (may_be_jit_code(stack, &stack->frames[level]))
                MAP_PUT(&namer->jit.places, (uint64_t)stack->pid, call_stack_place(stack, level));
    }
    const struct conversion *conversion = namer->files->conversion;
    perf_maps_read(&namer->jit, conversion->options.binaries.symfs, conversion->warnings);
}

static const char *jit_name_of(const struct namer *namer, const struct call_stack *stack, size_t level)
{
    if (!may_be_jit_code(stack, &stack->frames[level]))
        return NULL;
    const struct jit_place *place = MAP_FIND(&namer->jit.places, (uint64_t)stack->pid, call_stack_place(stack, level));
    return place ? place->name : NULL;
}

/* By the name that the recording gives it, else as its file in brackets. */
static uint32_t number_unresolved(struct namer *namer, const struct stack_frame *frame, bool is_inlined)
{
    const struct module *module = frame->module && frame->module->kind != MODULE_UNMAPPED ? frame->module : NULL;
    struct named_frame named = {.symbol = frame->symbol,
                                .binary = module ? module->path : frame->path,
                                .is_inlined = is_inlined,
                                .in_kernel = is_in_kernel(frame)};
    if (frame->symbol)
        return number_symbol(namer, named);
    const char *file = named.binary ? path_base_name(named.binary) : "unknown";
    AUTO_FREE char *bracketed = string_format(*file == '[' ? "%s" : "[%s]", file);
    named.function = bracketed;
    return stack_table_number(namer->table, named);
}

static void add_stack(struct namer *namer, const struct call_stack *stack, struct stack_sum sum)
{
    struct stack_table *table = namer->table;
    size_t first = table->frame_numbers.count;
    for (size_t level = stack->depth; level-- > 0;) {
        const struct stack_frame *frame = &stack->frames[level];
        const struct named_place *place =
            frame->symbol ? NULL : MAP_FIND(&namer->places, (uintptr_t)frame->module, call_stack_place(stack, level));
        const char *jit_name = place && place->count ? NULL : jit_name_of(namer, stack, level);
        if (jit_name)
            VECTOR_PUSH(&table->frame_numbers,
                        number_symbol(namer, (struct named_frame){.symbol = jit_name, .binary = "[jit]"}));
        else if (!place || !place->count)
            VECTOR_PUSH(&table->frame_numbers, number_unresolved(namer, frame, is_listed_inline(stack, level)));
        for (size_t i = place ? place->count : 0; i-- > 0;)
            VECTOR_PUSH(&table->frame_numbers, namer->numbers.items[place->first + i]);
    }
    VECTOR_PUSH(&table->stacks, (struct named_stack){.series = stack->series,
                                                     .process_name = stack_table_string(table, stack->process_name),
                                                     .thread_name = stack_table_string(table, stack->thread_name),
                                                     .pid = stack->pid,
                                                     .tid = stack->tid,
                                                     .is_broken = stack->is_broken,
                                                     .samples = sum.samples,
                                                     .weight = sum.period_sum,
                                                     .first = first,
                                                     .depth = table->frame_numbers.count - first});
}

struct error *stack_table_add_counts(struct stack_table *table, struct module_files *files)
{
    return stack_table_add_stacks(table, files, &files->conversion->counts->call_stacks);
}

struct error *stack_table_add_stacks(struct stack_table *table, struct module_files *files,
                                     const struct call_stacks *stacks)
{
    struct namer namer = {.table = table, .files = files};
    name_jit_code(&namer, stacks);
    struct error *error = name_all_places(&namer, stacks);
    for (size_t i = 0; !error && i < stacks->sums.count; i++)
        add_stack(&namer, call_stacks_at(stacks, i), stacks->sums.items[i]);
    MAP_DEINIT(&namer.places);
    MAP_DEINIT(&namer.readable);
    perf_maps_deinit(&namer.jit);
    VECTOR_DEINIT(&namer.numbers);
    return error;
}
