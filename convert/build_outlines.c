#include "convert/build_outlines.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/mangled_name.h"
#include "convert/gcc/gcc_names.h"
#include "convert/llvm/function_names.h"
#include "profile/homes.h"

#include <string.h>

struct outliner {
    struct outlines *outlines;
    const struct binary *binary;
    const struct mark_index *marks;
    struct gcc_namer namer;
    const struct source_function *function;
    number_map numbers; /* of each frame's outline, + 1; 0 if it has none */
};

static void outliner_init(struct outliner *outliner, struct outlines *outlines, const struct binary *binary,
                          const struct source_map *map, enum consumer consumer, const struct mark_index *marks)
{
    *outliner = (struct outliner){.outlines = outlines, .binary = binary, .marks = marks};
    if (consumer_is_gcc(consumer))
        gcc_namer_init(&outliner->namer, binary, map, consumer);
}

static void outliner_deinit(struct outliner *outliner)
{
    gcc_namer_deinit(&outliner->namer);
    MAP_DEINIT(&outliner->numbers);
}

static void add_line(struct outliner *outliner, const struct source_frame *frame, const char *file, uint32_t line,
                     struct code_line code);

static const char *spelling_of(const struct source_frame *frame)
{
    return frame->plain_name ? frame->plain_name : frame->name;
}

static uint64_t callee_bit(const char *name, const char *spelling, const struct source_frame *caller)
{
    /* A call of one's own name is mostly that of a part that was split off. */
    return outline_stem(name) == outline_stem(caller->name) ? 0 : outline_callee_bit(spelling);
}

/* NULL if it can have none. An inlined call counts as a call does, since the next build may not inline it. */
static struct outline *outline_of(struct outliner *outliner, const struct source_frame *frame)
{
    struct outlines *outlines = outliner->outlines;
    const struct map_number *known = MAP_FIND(&outliner->numbers, (uintptr_t)frame, 0);
    if (known)
        return known->number ? &outlines->list.items[known->number - 1] : NULL;
    AUTO_FREE char *name = consumer_is_gcc(outliner->namer.consumer)
                               ? gcc_namer_name(&outliner->namer, outliner->function, frame)
                               : function_name_canonical(frame->name);
    if (frame->caller)
        add_line(outliner, frame->caller, frame->call_file, frame->call_line,
                 (struct code_line){.columns = source_column_bit(frame->call_column),
                                    .callees = callee_bit(name, spelling_of(frame), frame->caller)});
    struct map_number *entry = MAP_PUT(&outliner->numbers, (uintptr_t)frame, 0);
    if (!*name || !frame->file || !frame->declaration_line)
        return NULL;
    /* Units may reach one header by different paths. GCC's profiles know only base names. */
    const char *unit = frame->home_unit ? frame->home_unit : text_or_empty(outliner->function->unit_name);
    bool is_apart =
        !consumer_is_gcc(outliner->namer.consumer) && strcmp(path_base_name(frame->file), path_base_name(unit)) == 0;
    struct outline *outline = outlines_add_marked(
        outlines,
        (struct outline){.name = name, .path = frame->file, .line = frame->declaration_line, .is_apart = is_apart},
        outliner->marks);
    if (!outline->identifier) {
        AUTO_FREE char *identifier = mangled_name_identifier(spelling_of(frame));
        outlines_set_source(outlines, outline, frame->file, identifier);
    }
    code_lines_add(&outline->code, (struct code_line){0});
    entry->number = (size_t)(outline - outlines->list.items) + 1;
    return outline;
}

/* `file` is NULL if it is known to be the frame's. */
static void add_line(struct outliner *outliner, const struct source_frame *frame, const char *file, uint32_t line,
                     struct code_line code)
{
    struct outline *outline = outline_of(outliner, frame);
    code.offset = line - frame->declaration_line;
    if (outline && code.offset <= MOST_FORWARD_OFFSET &&
        (!file || file == frame->file || strcmp(path_base_name(file), path_base_name(frame->file)) == 0))
        code_lines_add(&outline->code, code);
}

static void add_calls(struct outliner *outliner, const struct flow_graph *graph)
{
    VECTOR_EACH(instruction, &graph->instructions) {
        const struct instruction *call = &instruction->decoded;
        bool may_leave = call->kind == INSTRUCTION_CALL || call->kind == INSTRUCTION_JUMP;
        const struct symbol *callee = may_leave ? binary_symbol_at(outliner->binary, call->target) : NULL;
        if (!callee || callee->start != call->target)
            continue;
        struct source_interval at = source_interval_at(graph->source, call->address);
        add_line(outliner, at.frame, at.file, at.line,
                 (struct code_line){.callees = callee_bit(callee->name, callee->name, at.frame)});
    }
}

static void add_graph(struct outliner *outliner, const struct flow_graph *graph)
{
    const struct source_function *function = outliner->function = graph->source;
    VECTOR_EACH(interval, &function->intervals)
        add_line(outliner, interval->frame, interval->file, interval->line,
                 (struct code_line){.columns = interval->columns});
    VECTOR_EACH(statement, &function->statements)
        add_line(outliner, statement->frame, NULL, statement->line,
                 (struct code_line){.columns = source_column_bit(statement->column)});
    add_calls(outliner, graph);
}

static void note_symbol(void *stems, const struct symbol *symbol)
{
    MAP_PUT((key_set *)stems, outline_stem(symbol->name), 0);
}

void outline_subject(struct outlines *outlines, struct profile *profile, const struct subject *subject,
                     const struct mark_index *marks)
{
    CLEANUP(outliner_deinit) struct outliner outliner;
    outliner_init(&outliner, outlines, subject->binary, &subject->hot.source, profile->consumer, marks);
    VECTOR_EACH(graph, &subject->hot.graphs) {
        if (!graph->source)
            continue;
        add_graph(&outliner, graph);
        /* Namesakes are told apart by their files, which a GCC profile has already. */
        const struct outline *outline = outline_of(&outliner, graph->source->frame);
        AUTO_FREE char *name = outline ? home_add(outline->name, graph->home) : NULL;
        struct function_profile *function = name && graph->amount ? profile_find(profile, name) : NULL;
        if (!function || consumer_is_gcc(profile->consumer))
            continue;
        function->file = interner_string(&profile->names, graph->source->frame->file);
        outlines_bind(outlines, name, outline);
    }
    binary_visit_functions(subject->binary, note_symbol, &outlines->symbols);
}

struct symbol_search {
    const key_set *stems;
    u64_vector *addresses;
};

static void note_wanted(void *context, const struct symbol *symbol)
{
    const struct symbol_search *search = context;
    if (MAP_FIND(search->stems, outline_stem(symbol->name), 0))
        VECTOR_PUSH(search->addresses, symbol->start);
}

struct error *outline_by_stems(struct outlines *outlines, const struct binary *binary, const key_set *stems,
                               enum consumer consumer, const struct mark_index *marks, size_t jobs)
{
    CLEANUP(u64_vector_deinit) u64_vector addresses = {0};
    binary_visit_functions(binary, note_wanted, &(struct symbol_search){stems, &addresses});
    if (!addresses.count)
        return NULL;
    u64_vector_sort_unique(&addresses);
    CLEANUP(source_map_deinit) struct source_map map = {0};
    TRY(source_map_build(&map, binary, addresses.items, addresses.count, jobs, NULL));
    struct decoder *decoder;
    TRY(decoder_create(binary_machine(binary), &decoder));
    CLEANUP(outliner_deinit) struct outliner outliner;
    outliner_init(&outliner, outlines, binary, &map, consumer, marks);
    VECTOR_EACH(function, &map.functions) {
        CLEANUP(flow_graph_deinit) struct flow_graph graph = {.source = *function};
        flow_graph_decode(&graph, binary, decoder);
        add_graph(&outliner, &graph);
    }
    decoder_destroy(decoder);
    return NULL;
}
