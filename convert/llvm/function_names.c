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

/* The length of a name without the suffix of a coroutine's part. */
static size_t length_of_coroutine(const char *name)
{
    static const char *const parts[] = {".resume", ".destroy", ".cleanup"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (text_ends_with(name, parts[i]))
            return strlen(name) - strlen(parts[i]);
    return strlen(name);
}

char *function_name_canonical(const char *name)
{
    char *copy = string_copy(name);
    cut_suffix(copy, ".llvm.");
    /* In other languages than C++, such an ending is part of the name. */
    if (text_starts_with(copy, "_Z")) {
        copy[length_of_coroutine(copy)] = 0;
        cut_suffix(copy, ".llvm.");
    }
    cut_suffix(copy, ".part.");
    return copy;
}

bool function_name_is_coroutine_part(const char *symbol)
{
    AUTO_FREE char *copy = string_copy(symbol);
    cut_suffix(copy, ".llvm.");
    return copy[length_of_coroutine(copy)] != 0;
}

bool function_name_is_ambiguous(const char *name)
{
    return !*name || text_starts_with(name, "__cxx_global_var_init") || text_starts_with(name, "__tls_init");
}

bool function_is_entered_by_calls(const struct hot_code *hot, const struct flow_graph *graph)
{
    const struct symbol *symbol = binary_symbol_at(hot->binary, graph->entry);
    if (!symbol || !function_name_is_coroutine_part(symbol->name))
        return true;
    AUTO_FREE char *name = function_name_canonical(graph->name);
    return function_name_is_coroutine_part(name);
}

char *function_name_called_at(const struct hot_code *hot, uint64_t address)
{
    const struct flow_graph *callee = hot_code_graph_at(hot, address);
    if (!callee || !callee->source || callee->entry != address || !*callee->name ||
        !function_is_entered_by_calls(hot, callee))
        return NULL;
    return function_name_canonical(callee->name);
}
