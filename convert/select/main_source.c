#include "convert/select/main_source.h"

#include "base/text.h"
#include "binary/dwarf/source_map.h"

#include <stdlib.h>
#include <string.h>

static char *source_at(const struct binary *binary, uint64_t address)
{
    CLEANUP(source_map_deinit) struct source_map map = {0};
    error_destroy(source_map_build(&map, binary, &address, 1, 1, NULL));
    const struct source_function *function = source_map_function_at(&map, address);
    return function && function->frame->file ? string_copy(function->frame->file) : NULL;
}

/* CRATE::main, in either of rustc's manglings. */
static bool is_rust_main(const char *name)
{
    if (!text_starts_with(name, "_ZN"))
        return text_starts_with(name, "_RNvC") && text_ends_with(name, "4main");
    char *crate;
    size_t length = strtoul(name + strlen("_ZN"), &crate, 10);
    return length < strlen(crate) && text_starts_with(crate + length, "4main17h");
}

char *main_source_find(const struct binary *binary)
{
    uint64_t address;
    if (!binary_symbol_address(binary, "main", &address))
        return NULL;
    char *path = source_at(binary, address);
    if (path)
        return path;
    /* rustc makes that function itself. */
    AUTO_VECTOR symbol_list symbols = binary_code_symbols(binary);
    VECTOR_EACH(symbol, &symbols)
        if (is_rust_main(symbol->name))
            return source_at(binary, symbol->start);
    return NULL;
}
