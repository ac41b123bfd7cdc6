#include "convert/context/context_cuts.h"

#include "base/file.h"
#include "base/text.h"

#include <string.h>

/* The linker keeps one copy of a template or an inline function of C++. In C each unit keeps its own. */
static bool is_in_header(const struct source_function *source)
{
    const struct source_frame *frame = source->frame;
    return (text_starts_with(frame->name, "_Z") || text_starts_with(frame->name, "_R")) && frame->file &&
           strcmp(path_base_name(frame->file), path_base_name(text_or_empty(source->unit_name))) != 0;
}

static void add_lto_units(struct interner *units, const struct source_function *source)
{
    VECTOR_EACH(interval, &source->intervals)
        if (interval->frame->home_unit) {
            interner_string(units, interval->frame->home_unit);
            interner_string(units, text_or_empty(source->unit_name));
        }
}

void context_cuts_init(struct context_cuts *cuts, const struct hot_code *hot)
{
    *cuts = (struct context_cuts){hot, memory_zeroed(hot->graphs.count, sizeof *cuts->homes)};
    CLEANUP(interner_deinit) struct interner units = {0};
    CLEANUP(interner_deinit) struct interner lto_units = {0};
    VECTOR_EACH(graph, &hot->graphs)
        if (graph->source)
            add_lto_units(&lto_units, graph->source);
    for (size_t i = 0; i < hot->graphs.count; i++) {
        const struct source_function *source = hot->graphs.items[i].source;
        if (!source)
            continue;
        const char *name = text_or_empty(source->unit_name);
        AUTO_FREE char *path = string_format("%s/%s", text_or_empty(source->unit_directory), name);
        cuts->homes[i] = (struct function_home){.unit = interner_add(&units, path, strlen(path)),
                                                .is_in_header = is_in_header(source),
                                                .has_lto = interner_find(&lto_units, name, strlen(name)) != SIZE_MAX};
    }
}

static bool sees_body(const struct context_cuts *cuts, const struct flow_graph *caller, const struct flow_graph *callee)
{
    const struct function_home *from = &cuts->homes[caller - cuts->hot->graphs.items];
    const struct function_home *to = &cuts->homes[callee - cuts->hot->graphs.items];
    return from->unit == to->unit || to->is_in_header || (from->has_lto && to->has_lto);
}

bool context_cuts_apply(const struct context_cuts *cuts, const struct unwound *unwound, uint64_t stack,
                        const struct flow_graph *callee)
{
    if (!sees_body(cuts, unwound_graph(unwound, unwound->stacks.items[stack - 1].call), callee))
        return true;
    for (; stack != STACK_EMPTY; stack = unwound->stacks.items[stack - 1].outer)
        if (unwound_graph(unwound, unwound->stacks.items[stack - 1].call) == callee)
            return true;
    return false;
}

void context_cuts_deinit(struct context_cuts *cuts)
{
    free(cuts->homes);
    cuts->homes = NULL;
}
