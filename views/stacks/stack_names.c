/* Names the places in call stacks. Each distinct place is looked up once, and each binary's debug info read once. */
#include "views/stacks/stack_table.h"

#include "base/file.h"
#include "base/parallel.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "views/stacks/kernel_names.h"
#include "views/stacks/perf_map.h"

/* The frames that one place expands to, innermost first. */
struct named_place {
    uint64_t module, place;
    size_t first, count;
};

struct readable_name {
    uint64_t symbol, unused_key;
    const char *function;
};

/* One of the stacks' frames, taken as the address itself or as a return address. */
struct frame_use {
    uint64_t place;
    size_t first, count;    /* its named place's */
    uint32_t unresolved[2]; /* 1 + its number if that has no name, by whether it is listed inline */
    bool is_used, may_be_jit_code;
};

struct namer {
    const struct call_stacks *stacks;
    struct frame_use *uses; /* two for each frame */
    struct stack_table *table;
    struct module_files *files;
    MAP(struct named_place) places;
    VECTOR(uint32_t) numbers;
    MAP(struct readable_name) readable;
    struct perf_maps jit;
    struct kernel_names kernel;
};

static bool is_in_kernel_module(const struct stack_frame *frame)
{
    return frame->module && frame->module->kind == MODULE_KERNEL;
}

static inline bool is_return_address(const struct call_stacks *stacks, const struct call_stack *stack, size_t level)
{
    const struct stack_frame *frame = call_stacks_frame(stacks, stack, level);
    if (level == 0 || frame->place == 0)
        return false;
    return !frame->module || is_in_kernel_module(frame) ||
           !is_in_kernel_module(call_stacks_frame(stacks, stack, level - 1));
}

uint64_t call_stack_place(const struct call_stacks *stacks, const struct call_stack *stack, size_t level)
{
    return call_stacks_frame(stacks, stack, level)->place - is_return_address(stacks, stack, level);
}

static inline struct frame_use *use_of(const struct namer *namer, const struct call_stack *stack, size_t level)
{
    return &namer->uses[2 * (size_t)stack->frames[level] + is_return_address(namer->stacks, stack, level)];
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

/* In a store, files with one name are builds of one binary, so their functions share rows under the least path. */
static const char *shown_path(const struct conversion *conversion, const struct module *module)
{
    const char *path = module_shown_path(module);
    if (binary_source_is_store(&conversion->options.source) && module->kind == MODULE_FILE)
        VECTOR_EACH(other, &conversion->counts->modules)
            if (strcmp((*other)->path, path) < 0 && strcmp(path_base_name((*other)->path), path_base_name(path)) == 0)
                path = (*other)->path;
    return path;
}

/* Then an address does not tell which function is meant. */
static bool shares_rows_with_other_build(const struct conversion *conversion, const struct module *module)
{
    bool is_store = binary_source_is_store(&conversion->options.source);
    VECTOR_EACH(other, &conversion->counts->modules)
        if (module_is_other_build(module, *other) && (is_store || strcmp((*other)->path, module->path) == 0))
            return true;
    return false;
}

/* A made-up name is no symbol. */
static void name_without_source(struct namer *namer, struct named_frame named, struct code_names *names,
                                bool splits_nameless, uint64_t address)
{
    struct named_code code;
    if (!code_names_find(names, address, &code) || (!code.symbol && !code.target && !splits_nameless))
        return;
    named.symbol = code.symbol;
    named.function = code_names_label(names, &code);
    if (named.function)
        VECTOR_PUSH(&namer->numbers,
                    code.symbol ? number_symbol(namer, named) : stack_table_number(namer->table, named));
}

static void name_interval(struct namer *namer, struct named_frame named, const struct source_interval *interval)
{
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
    struct named_frame in_module = {.binary = shown_path(conversion, module),
                                    .in_kernel = module->kind == MODULE_KERNEL};
    bool splits_nameless = !shares_rows_with_other_build(conversion, module);
    for (size_t i = 0; i < count; i++) {
        if (!module_address(module, binary, places[i].place, &address))
            continue;
        const struct source_function *function = source_map_function_at(&map, address);
        if (!function) {
            struct code_names *names = module_files_names(namer->files, module);
            code_names_read_lines(names, address);
            function = code_names_source_at(names, address);
        }
        const struct source_interval *interval = function ? VECTOR_RANGE_AT(&function->intervals, address) : NULL;
        places[i].first = namer->numbers.count;
        if (interval)
            name_interval(namer, in_module, interval);
        else
            name_without_source(namer, in_module, module_files_names(namer->files, module), splits_nameless, address);
        places[i].count = namer->numbers.count - places[i].first;
    }
    return NULL;
}

static struct error *name_from_binaries(struct namer *namer)
{
    struct named_place *places = namer->places.items;
    for (size_t first = 0, end; first < namer->places.count; first = end) {
        for (end = first; end < namer->places.count && places[end].module == places[first].module;)
            end++;
        TRY(name_places(namer, places + first, end - first));
    }
    return NULL;
}

/* The kernel takes as long to list its symbols as a few binaries take to read, so the two go on side by side. */
static struct error *read_names(void *context, size_t index, size_t worker)
{
    (void)worker;
    struct namer *namer = context;
    if (index == 0)
        return name_from_binaries(namer);
    const char *symfs = namer->files->conversion->options.binaries.symfs;
    if (symfs)
        kernel_names_read(&namer->kernel, symfs);
    kernel_names_read(&namer->kernel, "");
    return NULL;
}

/* Those that no vmlinux or .ko has named. */
static void name_kernel_places(struct namer *namer)
{
    VECTOR_EACH(found, &namer->kernel.places) {
        struct named_place *place = MAP_PUT(&namer->places, found->module, found->place);
        if (!found->name || place->count)
            continue;
        place->first = namer->numbers.count;
        place->count = 1;
        struct named_frame named = {.symbol = found->name,
                                    .binary = module_shown_path((const struct module *)found->module),
                                    .in_kernel = true};
        VECTOR_PUSH(&namer->numbers, number_symbol(namer, named));
    }
}

/* Without mappings a library's offsets share one module with the program's, whose binary must not name them. */
static bool is_in_other_library(const struct namer *namer, const struct stack_frame *frame)
{
    if (!frame->module || frame->module->kind != MODULE_UNMAPPED || !frame->path || !strstr(frame->path, ".so"))
        return false;
    VECTOR_EACH(binary, &namer->files->named)
        if (strcmp(path_base_name(binary_path(*binary)), path_base_name(frame->path)) == 0)
            return false;
    return true;
}

static void list_places(struct namer *namer, const struct call_stack *stack)
{
    for (size_t level = 0; level < stack->depth; level++) {
        struct frame_use *use = use_of(namer, stack, level);
        const struct stack_frame *frame = call_stacks_frame(namer->stacks, stack, level);
        if (!use->is_used && !frame->symbol && !is_in_other_library(namer, frame)) {
            const struct module *module = frame->module;
            *use = (struct frame_use){.place = call_stack_place(namer->stacks, stack, level),
                                      .is_used = true,
                                      .may_be_jit_code =
                                          !module || module->kind == MODULE_OTHER || module->kind == MODULE_UNMAPPED};
            MAP_PUT(&namer->places, (uintptr_t)module, use->place);
        }
        if (use->may_be_jit_code && stack->pid > 0)
            MAP_PUT(&namer->jit.places, (uint64_t)stack->pid, use->place);
    }
}

static struct error *name_all_places(struct namer *namer)
{
    MAP_SORT(&namer->places);
    VECTOR_EACH(place, &namer->places)
        if (place->module && ((const struct module *)place->module)->kind == MODULE_KERNEL)
            MAP_PUT(&namer->kernel.places, place->module, place->place);
    TRY(parallel_for(namer->kernel.places.count ? 2 : 1, namer->files->conversion->options.jobs, read_names, namer));
    name_kernel_places(namer);
    const struct interner *frames = &namer->stacks->frames;
    for (size_t i = 0; i < 2 * frames->entries.count; i++) {
        const struct stack_frame *frame = frames->entries.items[i / 2].bytes;
        struct frame_use *use = &namer->uses[i];
        const struct named_place *place =
            use->is_used ? MAP_FIND(&namer->places, (uintptr_t)frame->module, use->place) : NULL;
        if (place) {
            use->first = place->first;
            use->count = place->count;
        }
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
static bool is_listed_inline(const struct call_stacks *stacks, const struct call_stack *stack, size_t level)
{
    if (level + 1 == stack->depth)
        return false;
    const struct stack_frame *frame = call_stacks_frame(stacks, stack, level),
                             *caller = call_stacks_frame(stacks, stack, level + 1);
    return frame->symbol && caller->symbol && frame->symbol != caller->symbol && frame->place &&
           frame->place == caller->place && frame->path == caller->path;
}

static const char *jit_name_of(const struct namer *namer, int32_t pid, const struct frame_use *use)
{
    if (!use->may_be_jit_code || pid <= 0)
        return NULL;
    const struct jit_place *place = MAP_FIND(&namer->jit.places, (uint64_t)pid, use->place);
    return place ? place->name : NULL;
}

/* By the name that the recording gives it, else as its file in brackets. */
static uint32_t number_unresolved(struct namer *namer, const struct stack_frame *frame, bool is_inlined)
{
    const struct module *module = frame->module && frame->module->kind != MODULE_UNMAPPED ? frame->module : NULL;
    struct named_frame named = {.symbol = frame->symbol,
                                .binary = module ? shown_path(namer->files->conversion, module) : frame->path,
                                .is_inlined = is_inlined,
                                .in_kernel = is_in_kernel(frame)};
    if (frame->symbol)
        return number_symbol(namer, named);
    const char *file = named.binary ? path_base_name(named.binary) : "unknown";
    AUTO_FREE char *bracketed = string_format(*file == '[' ? "%s" : "[%s]", file);
    named.function = bracketed;
    return stack_table_number(namer->table, named);
}

/* For a frame that no binary names. */
static uint32_t number_other(struct namer *namer, const struct call_stack *stack, size_t level, struct frame_use *use)
{
    const char *jit_name = jit_name_of(namer, stack->pid, use);
    if (jit_name)
        return number_symbol(namer, (struct named_frame){.symbol = jit_name, .binary = JIT_BINARY_NAME});
    bool is_inlined = is_listed_inline(namer->stacks, stack, level);
    if (!use->unresolved[is_inlined])
        use->unresolved[is_inlined] =
            1 + number_unresolved(namer, call_stacks_frame(namer->stacks, stack, level), is_inlined);
    return use->unresolved[is_inlined] - 1;
}

static void add_stack(struct namer *namer, const struct call_stack *stack, struct stack_sum sum)
{
    struct stack_table *table = namer->table;
    size_t first = table->frame_numbers.count;
    for (size_t level = stack->depth; level-- > 0;) {
        struct frame_use *use = use_of(namer, stack, level);
        if (!use->count)
            VECTOR_PUSH(&table->frame_numbers, number_other(namer, stack, level, use));
        for (size_t i = use->count; i-- > 0;)
            VECTOR_PUSH(&table->frame_numbers, namer->numbers.items[use->first + i]);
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

struct error *stack_table_add_stacks(struct stack_table *table, struct module_files *files,
                                     const struct call_stacks *stacks)
{
    AUTO_FREE struct frame_use *uses = memory_zeroed(2 * stacks->frames.entries.count + 1, sizeof *uses);
    struct namer namer = {.stacks = stacks, .uses = uses, .table = table, .files = files};
    for (size_t i = 0; i < stacks->sums.count; i++)
        list_places(&namer, call_stacks_at(stacks, i));
    perf_maps_read(&namer.jit, files->conversion->options.binaries.symfs, files->conversion->warnings);
    struct error *error = name_all_places(&namer);
    for (size_t i = 0; !error && i < stacks->sums.count; i++)
        add_stack(&namer, call_stacks_at(stacks, i), stacks->sums.items[i]);
    MAP_DEINIT(&namer.places);
    MAP_DEINIT(&namer.readable);
    perf_maps_deinit(&namer.jit);
    kernel_names_deinit(&namer.kernel);
    VECTOR_DEINIT(&namer.numbers);
    return error;
}
