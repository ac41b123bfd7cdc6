#include "convert/context/cold_lines.h"

#include "convert/llvm/function_names.h"
#include "convert/llvm/line_profile.h"

struct cold_lines {
    struct profile *profile;
    number_map copies; /* of each function that ran, by its name */
    number_map lines;  /* by name and location: how many of those copies have code there */
};

static uint64_t name_of(struct profile *profile, const struct source_frame *frame)
{
    AUTO_FREE char *name = function_name_canonical(frame->name);
    return (uintptr_t)interner_string(&profile->names, name);
}

static void add_copies(struct cold_lines *cold, const struct flow_graph *graph)
{
    AUTO_MAP number_map names = {0}; /* of the frames that ran */
    VECTOR_EACH(instruction, &graph->instructions) {
        const struct source_interval *interval =
            instruction->executions ? VECTOR_RANGE_AT(&graph->source->intervals, instruction->decoded.address) : NULL;
        for (const struct source_frame *frame = interval ? interval->frame : NULL;
             frame && !MAP_FIND(&names, (uintptr_t)frame, 0); frame = frame->caller) {
            uint64_t name = name_of(cold->profile, frame);
            MAP_PUT(&names, (uintptr_t)frame, 0)->number = name;
            MAP_PUT(&cold->copies, name, 0)->number++;
        }
    }
    AUTO_MAP key_set lines = {0};
    VECTOR_EACH(interval, &graph->source->intervals) {
        uint32_t line = interval->line, discriminator = interval->discriminator;
        for (const struct source_frame *frame = interval->frame; frame; frame = frame->caller) {
            struct location at = line_profile_location(cold->profile, frame, line, discriminator);
            MAP_PUT(&lines, (uintptr_t)frame, (uint64_t)at.offset << 32 | at.discriminator);
            line = frame->call_line;
            discriminator = frame->call_discriminator;
        }
    }
    VECTOR_EACH(line, &lines) {
        const struct map_number *name = MAP_FIND(&names, line->key, 0);
        if (name)
            MAP_PUT(&cold->lines, name->number, line->second_key)->number++;
    }
}

static bool has_callee_at(const struct function_profile *function, struct location at)
{
    VECTOR_EACH(call, &function->inlined)
        if (call->at.offset == at.offset && call->at.discriminator == at.discriminator)
            return true;
    return false;
}

/* A line that some copy has optimized away may have run there without a count. */
static void add_zeros(const struct cold_lines *cold, struct function_profile *function)
{
    uint64_t name = (uintptr_t)function->name;
    const struct map_number *copies = function->total ? MAP_FIND(&cold->copies, name, 0) : NULL;
    for (size_t i = VECTOR_COUNT_UP_TO(&cold->lines, name - 1);
         copies && i < cold->lines.count && cold->lines.items[i].key == name; i++) {
        const struct map_number *line = &cold->lines.items[i];
        struct location at = {(uint32_t)(line->second_key >> 32), (uint32_t)line->second_key};
        if (line->number == copies->number && !has_callee_at(function, at))
            profile_line(function, at);
    }
    VECTOR_EACH(call, &function->inlined)
        add_zeros(cold, call->callee);
}

void cold_lines_add(struct profile *nested, const struct hot_code *hot)
{
    struct cold_lines cold = {.profile = nested};
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source)
            add_copies(&cold, graph);
    MAP_SORT(&cold.lines);
    VECTOR_EACH(function, &nested->functions)
        add_zeros(&cold, *function);
    MAP_DEINIT(&cold.copies);
    MAP_DEINIT(&cold.lines);
}
