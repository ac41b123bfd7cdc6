#include "convert/gcc_profile.h"

#include "base/file.h"
#include "base/text.h"
#include "convert/producer.h"

#include <string.h>

enum {
    FIRST_WITH_VERSION_2 = 12,
    FIRST_WITH_DISCRIMINATORS = 13,
    FIRST_WITH_VERSION_3 = 16,
    MOST_FIELD = 0xffff, /* of a line offset or a discriminator */
};

/* GCC's own suffix for static functions whose names clash. */
static const char STATIC_SUFFIX[] = ".lto_priv.";

uint32_t gcov_version_of_release(unsigned release)
{
    if (release >= FIRST_WITH_VERSION_3)
        return 3;
    return release && release < FIRST_WITH_VERSION_2 ? 1 : 2;
}

/* The caller frees it. */
static char *without_suffixes(const char *name)
{
    return string_format("%.*s", (int)strcspn(name, "."), name);
}

static const char *file_name_of(const struct source_frame *frame)
{
    return frame->file ? path_base_name(frame->file) : NULL;
}

/* GCC gives static C++ functions no linkage name, so the symbol table has to. */
static char *assembler_name(const struct hot_code *hot, const struct flow_graph *graph)
{
    const struct symbol *symbol = binary_symbol_at(hot->binary, graph->entry);
    const char *name = graph->source->frame->name;
    bool is_better = symbol && (!*name || (text_starts_with(symbol->name, "_Z") && !text_starts_with(name, "_Z")));
    return without_suffixes(is_better ? symbol->name : name);
}

struct frame_node {
    uint64_t frame, unused_key;
    struct function_profile *function; /* NULL if the frame is left out */
};

/* Builds the profile of one flow graph. */
struct builder {
    const struct hot_code *hot;
    const struct flow_graph *graph;
    bool keeps_discriminators;
    struct profile scratch;
    MAP(struct frame_node) nodes;
};

static struct location location_in(const struct builder *builder, const struct source_frame *frame, uint32_t line,
                                   uint32_t discriminator)
{
    return (struct location){(line - frame->declaration_line) & MOST_FIELD,
                             builder->keeps_discriminators ? discriminator & MOST_FIELD : 0};
}

/* The split-off part of a function, once inlined back, looks like a call of itself from its first line. */
static bool is_rejoined_part(const struct source_frame *frame)
{
    return frame->declaration_line == frame->caller->declaration_line && !strcmp(frame->name, frame->caller->name) &&
           (frame->call_line == frame->declaration_line || !frame->call_line);
}

static struct function_profile *function_of(struct builder *builder, const struct source_frame *frame)
{
    const struct frame_node *known = MAP_FIND(&builder->nodes, (uintptr_t)frame, 0);
    if (known || !frame->caller)
        return known ? known->function : NULL;
    struct function_profile *caller = function_of(builder, frame->caller), *function = NULL;
    AUTO_FREE char *name = without_suffixes(frame->name);
    if (caller && is_rejoined_part(frame)) {
        function = caller;
    } else if (caller && *name) {
        struct location at = location_in(builder, frame->caller, frame->call_line, frame->call_discriminator);
        function = profile_inlined(&builder->scratch, caller, at, name);
        function->file = file_name_of(frame);
    }
    MAP_PUT(&builder->nodes, (uintptr_t)frame, 0)->function = function;
    return function;
}

/* NULL for code without a line, which GCC never asks for. */
static struct profile_line *line_at(struct builder *builder, uint64_t address)
{
    const struct source_interval *interval = source_function_interval_at(builder->graph->source, address);
    struct function_profile *function = interval && interval->line ? function_of(builder, interval->frame) : NULL;
    if (!function)
        return NULL;
    return profile_line(function, location_in(builder, interval->frame, interval->line, interval->discriminator));
}

/* A part is entered from the middle of its function, which is no call of that function. */
static bool is_part(const struct hot_code *hot, const struct flow_graph *graph)
{
    const struct symbol *symbol = binary_symbol_at(hot->binary, graph->entry);
    return symbol && strstr(symbol->name, ".part.");
}

/* GCC would take the target of a direct call for that of an indirect call on the same line. */
static void add_indirect_call(struct builder *builder, const struct branch_count *branch)
{
    const struct flow_instruction *from = flow_graph_instruction_at(builder->graph, branch->from);
    const struct flow_graph *callee = hot_code_graph_at(builder->hot, branch->to);
    if (!from || instruction_is_direct(from->decoded.kind) || !callee || !callee->source || callee->entry != branch->to)
        return;
    struct profile_line *line = line_at(builder, branch->from);
    AUTO_FREE char *name = assembler_name(builder->hot, callee);
    if (!line || !*name)
        return;
    struct call_target *target = profile_target(&builder->scratch, line, name);
    target->count = add_saturating(target->count, branch->count);
}

static uint64_t sum_totals(struct function_profile *function)
{
    VECTOR_EACH(line, &function->lines)
        function->total = add_saturating(function->total, line->count);
    VECTOR_EACH(call, &function->inlined)
        function->total = add_saturating(function->total, sum_totals(call->callee));
    return function->total;
}

static void count_graph(struct builder *builder, struct function_profile *function)
{
    const struct flow_graph *graph = builder->graph;
    MAP_PUT(&builder->nodes, (uintptr_t)graph->source->frame, 0)->function = function;
    VECTOR_EACH(instruction, &graph->instructions) {
        struct profile_line *line = line_at(builder, instruction->decoded.address);
        if (line)
            line->count = MAX_OF(line->count, instruction->executions);
    }
    VECTOR_EACH(branch, &graph->branches)
        add_indirect_call(builder, branch);
    /* It ran, so it was entered, even if no sample saw that. */
    function->head = is_part(builder->hot, graph) ? 0 : MAX_OF(graph->entry_count, 1);
    function->file = file_name_of(graph->source->frame);
    sum_totals(function);
}

/* Within one copy of a function a line gets its largest count. Clones are then summed. */
static void add_graph(struct profile *profile, const struct hot_code *hot, const struct flow_graph *graph)
{
    AUTO_FREE char *name = assembler_name(hot, graph);
    if (!*name)
        return;
    unsigned release = gcc_release_of_producer(graph->source->producer);
    struct builder builder = {.hot = hot, .graph = graph};
    builder.keeps_discriminators = release >= FIRST_WITH_DISCRIMINATORS && profile->gcov_version > 1;
    struct function_profile *copy = profile_function(&builder.scratch, name);
    count_graph(&builder, copy);

    const char *file = copy->file ? copy->file : "";
    AUTO_FREE char *key = string_format("%s%s%u", name, STATIC_SUFFIX, (unsigned)hash_bytes(file, strlen(file)));
    profile_add_function(profile, profile_function(profile, key), copy, 1);
    MAP_DEINIT(&builder.nodes);
    profile_deinit(&builder.scratch);
}

void gcc_profile_build(struct profile *profile, const struct hot_code *hot)
{
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source && graph->amount)
            add_graph(profile, hot, graph);
}

struct name_use {
    uint64_t name, unused_key;
    size_t functions;
};

static struct error *explain_clash(const char *name, const char *file, const char *other_file)
{
    struct error *warning = error_new("%s and %s each have a hot function named %s, so their counts are summed",
                                      file ? file : "one file", other_file ? other_file : "another file", name);
    return error_detail(warning, "GCC before 16 looks functions up by name alone. Rename one of them.");
}

void gcc_profile_settle_names(struct profile *profile, struct warnings *warnings)
{
    struct profile settled = {.gcov_version = profile->gcov_version, .is_partial = profile->is_partial};
    MAP(struct name_use) uses = {0};
    VECTOR_EACH(function, &profile->functions) {
        const char *name = (*function)->name;
        MAP_PUT(&uses, interner_add(&settled.names, name, strcspn(name, ".")), 0)->functions++;
    }
    VECTOR_EACH(each, &profile->functions) {
        const struct function_profile *function = *each;
        AUTO_FREE char *name = without_suffixes(function->name);
        bool is_shared = MAP_PUT(&uses, interner_find(&settled.names, name, strlen(name)), 0)->functions > 1;
        struct function_profile *place =
            profile_function(&settled, is_shared && settled.gcov_version >= 3 ? function->name : name);
        if (place->total && function->total)
            warnings_add(warnings, explain_clash(name, place->file, function->file));
        profile_add_function(&settled, place, function, 1);
    }
    MAP_DEINIT(&uses);
    profile_deinit(profile);
    *profile = settled;
}
