/* One flow graph to an annotated function. */
#include "base/file.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "counts/memory_source.h"
#include "views/annotate/annotate_binary.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

enum {
    FOLD_CONTEXT = 2, /* instructions that stay on each side of a warm one */
    LEAST_FOLDED = 4,
    /* Code without symbols can be a whole library. Past this size only the surroundings of its counts are kept. */
    MOST_NAMELESS_INSTRUCTIONS = 2000,
    NAMELESS_CONTEXT = 8,
};
/* An instruction is warm with this share of its function's samples, or of the executions of the most frequent one. */
#define WARM_SAMPLES 0.002
#define WARM_EXECUTIONS 0.1

typedef VECTOR(struct annotated_part) part_list;

struct known_frame {
    uint64_t frame, unused_key;
    const char *function;
    const struct annotated_place *caller;
};

struct describer {
    struct annotation *annotation;
    const struct counted_binary *counted;
    const struct flow_graph *graph;
    struct source_texts *sources;
    struct annotated_function *function;
    int64_t built; /* when the binary was, in nanoseconds */
    MAP(struct known_frame) frames;
};

static const char *keep(const struct describer *describer, const char *text)
{
    return text ? interner_string(&describer->annotation->storage, text) : NULL;
}

static const char *keep_demangled(const struct describer *describer, const char *symbol)
{
    AUTO_FREE char *name = demangle(symbol);
    return keep(describer, name);
}

static const void *keep_bytes(const struct describer *describer, const void *bytes, size_t size)
{
    struct interner *storage = &describer->annotation->storage;
    size_t number = interner_add(storage, bytes, size);
    return storage->entries.items[number].bytes;
}

static const char *source_line(const struct describer *describer, const char *file, uint32_t line)
{
    if (!file || !line)
        return NULL;
    const struct source_text *text = source_texts_find(describer->sources, file);
    if (text->is_found && text->modified > describer->built)
        describer->sources->newer = text->path;
    return line <= text->lines.count ? keep(describer, text->lines.items[line - 1]) : NULL;
}

/* The source map limits the depth of this recursion. */
static const struct annotated_place *place_of(struct describer *describer, const struct source_frame *frame,
                                              const char *file, uint32_t line)
{
    struct known_frame *known = MAP_FIND(&describer->frames, (uintptr_t)frame, 0);
    if (!known) {
        const struct annotated_place *caller =
            frame->caller ? place_of(describer, frame->caller, frame->call_file, frame->call_line) : NULL;
        known = MAP_PUT(&describer->frames, (uintptr_t)frame, 0);
        known->function = keep_demangled(describer, frame->name);
        known->caller = caller;
    }
    struct annotated_place place;
    memset(&place, 0, sizeof place); /* its padding too, since places are told apart by their bytes */
    place.function = known->function;
    place.file = keep(describer, file);
    place.line = line;
    place.text = source_line(describer, file, line);
    place.caller = known->caller;
    return keep_bytes(describer, &place, sizeof place);
}

/* As in "main+0x1c" or "puts@plt". NULL if no function covers the address. */
static const char *name_of_address(const struct describer *describer, uint64_t address)
{
    struct code_names *names = describer->counted->code.names;
    struct named_code code;
    if (!code_names_find(names, address, &code) || !code.is_function)
        return NULL;
    AUTO_FREE char *plain = demangle(code_names_label(names, &code));
    if (code.target || address == code.start)
        return keep(describer, plain);
    AUTO_FREE char *name = string_format("%s+0x%" PRIx64, plain, address - code.start);
    return keep(describer, name);
}

static struct annotated_instruction *instruction_at(const struct describer *describer, uint64_t address)
{
    struct annotated_function *function = describer->function;
    size_t count = VECTOR_COUNT_UP_TO(&function->instructions, address);
    return count && function->instructions.items[count - 1].address == address
               ? &function->instructions.items[count - 1]
               : NULL;
}

static int compare_parts(const void *left, const void *right)
{
    const struct annotated_part *a = left, *b = right;
    ORDER_BY(b->count, a->count);
    return a->address != b->address ? compare_u64(a->address, b->address) : strcmp(a->name, b->name);
}

static void add_part(part_list *parts, struct annotated_part part)
{
    VECTOR_EACH(known, parts)
        if (known->name == part.name && known->address == part.address) {
            known->count = add_saturating(known->count, part.count);
            return;
        }
    VECTOR_PUSH(parts, part);
}

/* Empties the list. */
static const struct annotated_part *keep_parts(const struct describer *describer, part_list *parts, size_t *count)
{
    *count = parts->count;
    VECTOR_SORT(parts, compare_parts);
    const struct annotated_part *kept = *count ? keep_bytes(describer, parts->items, *count * sizeof *kept) : NULL;
    VECTOR_DEINIT(parts);
    return kept;
}

static struct annotated_part target_of(const struct describer *describer, const struct branch_count *branch)
{
    if (branch->to == PLACE_OUTSIDE)
        return (struct annotated_part){"[another binary]", 0, branch->count};
    const char *name = name_of_address(describer, branch->to);
    AUTO_FREE char *number = string_format("0x%" PRIx64, branch->to);
    return (struct annotated_part){name ? name : keep(describer, number), branch->to, branch->count};
}

static void add_branches(const struct describer *describer, struct annotated_instruction *instruction)
{
    const struct flow_graph *graph = describer->graph;
    part_list targets = {0};
    for (size_t i = VECTOR_COUNT_UP_TO(&graph->branches, instruction->address);
         i > 0 && graph->branches.items[i - 1].from == instruction->address; i--) {
        const struct branch_count *branch = &graph->branches.items[i - 1];
        instruction->recorded = add_saturating(instruction->recorded, branch->count);
        instruction->mispredicted = add_saturating(instruction->mispredicted, branch->mispredicted);
        instruction->cycles = add_saturating(instruction->cycles, branch->cycles);
        instruction->timed = add_saturating(instruction->timed, branch->cycles ? branch->count : 0);
        if (instruction->kind == INSTRUCTION_INDIRECT_JUMP || instruction->kind == INSTRUCTION_INDIRECT_CALL)
            VECTOR_PUSH(&targets, target_of(describer, branch));
    }
    instruction->targets = keep_parts(describer, &targets, &instruction->target_count);
}

/* Patched code can have samples at any of an instruction's bytes. */
static bool is_sampled_at(const struct describer *describer, const struct annotated_instruction *instruction,
                          uint64_t address)
{
    return address - instruction->address < (describer->counted->hot.is_patched ? instruction->size : 1u);
}

char *annotate_level_name(uint64_t data_source)
{
    struct memory_source source = memory_source_decode(data_source);
    return string_format("%s%s", source.locality == LOCALITY_REMOTE ? "remote " : "", memory_level_name(source.level));
}

static void add_samples(const struct describer *describer, struct annotated_instruction *instruction)
{
    const struct counted_binary *counted = describer->counted;
    uint64_t before = instruction->address - 1;
    for (size_t i = instruction->address ? VECTOR_COUNT_UP_TO(&counted->amounts, before) : 0;
         i < counted->amounts.count && is_sampled_at(describer, instruction, counted->amounts.items[i].address); i++) {
        const struct column_count *count = &counted->amounts.items[i];
        annotated_amount_add(&instruction->amounts[count->column], count->amount);
        annotated_amount_add(&describer->function->amounts[count->column], count->amount);
    }
    part_list levels = {0};
    for (size_t i = instruction->address ? VECTOR_COUNT_UP_TO(&counted->loads, before) : 0;
         i < counted->loads.count && is_sampled_at(describer, instruction, counted->loads.items[i].place); i++) {
        const struct load_count *load = &counted->loads.items[i];
        instruction->latency = add_saturating(instruction->latency, load->latency_sum);
        instruction->latency_samples = add_saturating(instruction->latency_samples, load->with_latency);
        AUTO_FREE char *level = annotate_level_name(load->data_source);
        if (memory_source_decode(load->data_source).level != LEVEL_UNKNOWN)
            add_part(&levels, (struct annotated_part){keep(describer, level), 0, load->count});
    }
    instruction->levels = keep_parts(describer, &levels, &instruction->level_count);
}

static void add_instruction(struct describer *describer, const struct flow_instruction *counted)
{
    const struct instruction *decoded = &counted->decoded;
    struct annotated_instruction instruction = {.address = decoded->address,
                                                .size = decoded->size,
                                                .kind = decoded->kind,
                                                .executions = counted->executions,
                                                .jumps_to = SIZE_MAX};
    instruction.target = instruction_is_direct(decoded->kind) ? decoded->target : 0;
    /* Both come from ranges. The entries would favour `taken`, as no range leads up to a stack's oldest one. */
    if (decoded->kind == INSTRUCTION_CONDITIONAL) {
        instruction.not_taken = counted->onward;
        instruction.taken = counted->executions - counted->onward;
    }
    add_branches(describer, &instruction);
    if (decoded->kind != INSTRUCTION_CONDITIONAL)
        instruction.taken = instruction.recorded;
    add_samples(describer, &instruction);
    const struct source_function *source = describer->graph->source;
    const struct source_interval *interval = source ? VECTOR_RANGE_AT(&source->intervals, decoded->address) : NULL;
    if (interval)
        instruction.place = place_of(describer, interval->frame, interval->file, interval->line);
    describer->function->executions = add_saturating(describer->function->executions, counted->executions);
    VECTOR_PUSH(&describer->function->instructions, instruction);
}

static bool has_counts(const struct describer *describer, const struct flow_instruction *instruction)
{
    const struct instruction *decoded = &instruction->decoded;
    size_t sampled = VECTOR_COUNT_UP_TO(&describer->counted->amounts, decoded->address + decoded->size - 1);
    return instruction->executions ||
           (sampled && describer->counted->amounts.items[sampled - 1].address >= decoded->address);
}

size_t annotate_most_instructions(const struct flow_graph *graph)
{
    return graph->name ? graph->instructions.count : MIN_OF(graph->instructions.count, MOST_NAMELESS_INSTRUCTIONS);
}

static void add_instructions(struct describer *describer)
{
    const struct flow_graph *graph = describer->graph;
    size_t count = graph->instructions.count, next = 0;
    bool is_whole = annotate_most_instructions(graph) == count;
    for (size_t i = 0; i < count; i++) {
        if (!is_whole && !has_counts(describer, &graph->instructions.items[i]))
            continue;
        for (next = MAX_OF(next, i - MIN_OF(i, NAMELESS_CONTEXT)); next < MIN_OF(count, i + NAMELESS_CONTEXT + 1);
             next++)
            add_instruction(describer, &graph->instructions.items[next]);
    }
}

static void link_jumps(const struct describer *describer)
{
    VECTOR_EACH(instruction, &describer->function->instructions) {
        bool jumps = instruction->kind == INSTRUCTION_JUMP || instruction->kind == INSTRUCTION_CONDITIONAL;
        struct annotated_instruction *target = jumps ? instruction_at(describer, instruction->target) : NULL;
        if (target) {
            instruction->jumps_to = (size_t)(target - describer->function->instructions.items);
            target->is_target = true;
        }
        for (size_t i = 0; instruction->kind == INSTRUCTION_INDIRECT_JUMP && i < instruction->target_count; i++)
            if ((target = instruction_at(describer, instruction->targets[i].address)))
                target->is_target = true;
    }
}

static struct error *add_texts(const struct describer *describer, bool intel_syntax)
{
    struct decoder *decoder;
    TRY(decoder_create(binary_machine(describer->counted->binary), &decoder));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    VECTOR_EACH(instruction, &describer->function->instructions) {
        struct byte_span code = binary_code_at(describer->counted->binary, instruction->address);
        text.count = 0;
        decoder_print(decoder, code.bytes, code.size, instruction->address, intel_syntax, &text);
        bool leaves = instruction->target && instruction->jumps_to == SIZE_MAX;
        const char *name = leaves ? name_of_address(describer, instruction->target) : NULL;
        if (name)
            buffer_format(&text, " <%s>", name);
        instruction->text = keep(describer, buffer_as_string(&text));
    }
    decoder_destroy(decoder);
    return NULL;
}

static bool is_warm(const struct annotated_function *function, const struct annotated_instruction *instruction,
                    uint64_t most_executions)
{
    for (size_t column = 0; column < ANNOTATION_MOST_COLUMNS; column++)
        if (share_of(instruction->amounts[column].weight, function->amounts[column].weight) >= WARM_SAMPLES)
            return true;
    return share_of(instruction->executions, most_executions) >= WARM_EXECUTIONS;
}

static void fold_cold_stretches(struct annotated_function *function)
{
    struct annotated_instruction *instructions = function->instructions.items;
    size_t count = function->instructions.count, start = 0;
    uint64_t most_executions = 0;
    VECTOR_EACH(instruction, &function->instructions)
        most_executions = MAX_OF(most_executions, instruction->executions);
    for (size_t i = 0; i <= count; i++) {
        if (i < count && !is_warm(function, &instructions[i], most_executions))
            continue;
        size_t end = i < count ? i - MIN_OF(i, FOLD_CONTEXT) : count;
        /* A function whose samples are spread so thinly that none stands out has no cold part either. */
        for (size_t j = start; start + LEAST_FOLDED <= end && end - start < count && j < end; j++)
            instructions[j].is_folded = true;
        start = i + FOLD_CONTEXT + 1;
    }
}

static void name_function(const struct describer *describer)
{
    const struct flow_graph *graph = describer->graph;
    const struct counted_binary *counted = describer->counted;
    const struct symbol *symbol = binary_symbol_at(counted->binary, graph->entry);
    const char *name = graph->name && *graph->name ? graph->name : NULL;
    /* Debug info leaves the class and namespace out of some names that the symbol has in full. */
    if (symbol && (!name || symbol->start == graph->entry) && (!name || text_starts_with(symbol->name, "_Z")))
        name = symbol->name;
    AUTO_FREE char *nameless =
        string_format("[%s 0x%" PRIx64 "]", path_base_name(binary_path(counted->binary)), graph->entry);
    describer->function->symbol = keep(describer, name ? name : nameless);
    describer->function->name = keep_demangled(describer, describer->function->symbol);
    describer->function->binary = keep(describer, binary_path(counted->binary));
}

struct error *annotate_function(struct annotation *annotation, const struct counted_binary *counted,
                                const struct flow_graph *graph, const struct annotate_options *options,
                                struct source_texts *sources)
{
    VECTOR_PUSH(&annotation->functions,
                (struct annotated_function){.entry = graph->entry, .calls = graph->entry_count});
    struct describer describer = {.annotation = annotation,
                                  .counted = counted,
                                  .graph = graph,
                                  .sources = sources,
                                  .function = VECTOR_LAST(&annotation->functions)};
    struct stat status;
    describer.built = stat(binary_path(counted->binary), &status) == 0 ? file_modified_ns(&status) : INT64_MAX;
    name_function(&describer);
    add_instructions(&describer);
    MAP_DEINIT(&describer.frames);
    link_jumps(&describer);
    if (options->folds)
        fold_cold_stretches(describer.function);
    return add_texts(&describer, options->intel_syntax);
}
