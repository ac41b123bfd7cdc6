#include "convert/llvm/function_names.h"

#include "base/text.h"

#include <string.h>

/* Cuts a suffix only if nothing but its number follows. */
static void cut_suffix(char *name, const char *suffix)
{
    char *dot = strrchr(name, '.');
    size_t length = strlen(suffix);
    if (dot && (size_t)(dot + 1 - name) >= length && memcmp(dot + 1 - length, suffix, length) == 0)
        *(dot + 1 - length) = 0;
}

char *function_name_canonical(const char *name)
{
    char *copy = string_copy(name);
    cut_suffix(copy, ".llvm.");
    cut_suffix(copy, ".part.");
    return copy;
}

bool function_name_is_ambiguous(const char *name)
{
    return !*name || text_starts_with(name, "__cxx_global_var_init") || text_starts_with(name, "__tls_init");
}

bool function_is_entered_by_calls(const struct hot_code *hot, const struct flow_graph *graph)
{
    static const char *const coroutine_parts[] = {".resume", ".destroy", ".cleanup"};
    const struct symbol *symbol = binary_symbol_at(hot->binary, graph->entry);
    for (size_t i = 0; symbol && i < COUNT_OF(coroutine_parts); i++)
        if (strstr(symbol->name, coroutine_parts[i]) && !strstr(graph->name, coroutine_parts[i]))
            return false;
    return true;
}

char *function_name_called_at(const struct hot_code *hot, uint64_t address)
{
    const struct flow_graph *callee = hot_code_graph_at(hot, address);
    if (!callee || !callee->source || callee->entry != address || !*callee->name ||
        !function_is_entered_by_calls(hot, callee))
        return NULL;
    return function_name_canonical(callee->name);
}
