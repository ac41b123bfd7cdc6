#include "convert/llvm/cold_functions.h"

#include "convert/llvm/function_names.h"

struct error *cold_functions_list_all(struct profile *profile, const struct conversion *conversion,
                                      const struct selection *selection)
{
    VECTOR_EACH(subject, &selection->subjects) {
        CLEANUP(source_map_deinit) struct source_map map = {0};
        AUTO_VECTOR string_list names = {0};
        TRY(source_map_list_names(&map, (*subject)->binary, conversion->options.jobs, conversion->warnings, &names));
        profile_add_symbols(profile, &names);
    }
    return NULL;
}

static void add_names_with_counts(key_set *names, const struct function_profile *function)
{
    if (function->total)
        MAP_PUT(names, (uintptr_t)function->name, 0);
    VECTOR_EACH(call, &function->inlined)
        add_names_with_counts(names, call->callee);
}

/* By address, so that no name of sampled code is listed: an alias, a folded twin, or one without debug info. */
void cold_functions_list_unsampled(struct profile *profile, const struct selection *selection)
{
    /* One that ran only inlined would turn cold as soon as an edit took its call out of the profile. */
    AUTO_MAP key_set counted = {0};
    VECTOR_EACH(function, &profile->functions)
        add_names_with_counts(&counted, *function);
    AUTO_VECTOR string_list names = {0};
    VECTOR_EACH(subject, &selection->subjects) {
        AUTO_VECTOR symbol_list symbols = binary_code_symbols((*subject)->binary);
        VECTOR_EACH(symbol, &symbols) {
            const struct flow_graph *graph = hot_code_graph_at(&(*subject)->hot, symbol->start);
            if (symbol->end <= symbol->start || function_name_is_ambiguous(symbol->name) ||
                (graph && (graph->amount || graph->entry_count)))
                continue;
            AUTO_FREE char *canonical = function_name_canonical(symbol->name);
            const char *name = interner_string(&profile->names, canonical);
            if (!MAP_FIND(&counted, (uintptr_t)name, 0))
                VECTOR_PUSH(&names, name);
        }
    }
    profile_add_symbols(profile, &names);
}
