#include "convert/gcc/gcc_names.h"

#include "base/file.h"
#include "base/interner.h"
#include "base/text.h"
#include "binary/demangle.h"

#include <string.h>

static size_t length_before_late_suffixes(const char *symbol)
{
    static const char *const suffixes[] = {".isra.", ".constprop.", ".lto_priv.", ".part.", ".cold", ".localalias"};
    size_t length = strlen(symbol);
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *suffix = strstr(symbol, suffixes[i]);
        length = suffix ? MIN_OF(length, (size_t)(suffix - symbol)) : length;
    }
    return length;
}

char *gcc_name_of_symbol(const char *symbol, enum consumer consumer)
{
    return string_copy_length(symbol,
                              consumer >= CONSUMER_GCC_16 ? length_before_late_suffixes(symbol) : strcspn(symbol, "."));
}

bool gcc_symbol_is_derived(const char *symbol)
{
    return strcspn(symbol, ".") < length_before_late_suffixes(symbol);
}

void gcc_name_base_variant(char *name, unsigned variant)
{
    if (demangle_structor_variant(name) != variant)
        return;
    char mark = (char)('0' + variant);
    for (char *digit = strchr(name, mark); digit; digit = strchr(digit + 1, mark)) {
        *digit = '2';
        if (demangle_structor_variant(name) == 2)
            return;
        *digit = mark;
    }
}

/* GCC gives static C++ functions no linkage name, and nested functions and clones that of the source. */
static bool is_better_name(const char *symbol, const char *name)
{
    return !*name || (text_starts_with(symbol, "_Z") && !text_starts_with(name, "_Z")) ||
           (text_starts_with(symbol, name) && symbol[strlen(name)] == '.');
}

/* Other languages make linkage names in their own ways. GIMPLE is any language after LTO. */
static bool is_c_family(const char *producer)
{
    return text_starts_with(producer, "GNU C") || text_starts_with(producer, "GNU GIMPLE");
}

char *gcc_name_of_frame(const struct binary *binary, const struct source_function *function,
                        const struct source_frame *frame, enum consumer consumer)
{
    const struct symbol *symbol = frame->caller ? NULL : binary_symbol_at(binary, function->entry);
    bool uses_symbol = symbol && is_better_name(symbol->name, frame->name);
    char *name = gcc_name_of_symbol(uses_symbol ? symbol->name : frame->name, consumer);
    if (uses_symbol && symbol->has_aliases)
        gcc_name_base_variant(name, 1);
    if (consumer >= CONSUMER_GCC_16)
        gcc_name_base_variant(name, 4);
    if (consumer >= CONSUMER_GCC_16 || !frame->has_asm_label || !is_c_family(function->producer))
        return name;
    /* The mark that tells the assembler's writer to take a name as it is. */
    AUTO_FREE char *label = name;
    return string_format("*%s", label);
}

bool gcc_name_is_structor(const char *name)
{
    return demangle_structor_variant(name) != 0;
}

bool gcc_frame_is_rejoined_part(const struct source_frame *frame)
{
    return frame->declaration_line == frame->caller->declaration_line && !strcmp(frame->name, frame->caller->name) &&
           (frame->call_line == frame->declaration_line || !frame->call_line);
}

static struct gcc_own_copy *own_copy_of(gcc_own_copies *own_copies, const struct source_function *function,
                                        const struct source_frame *frame)
{
    const char *unit = text_or_empty(function->unit_name);
    return MAP_PUT(own_copies, frame->origin,
                   hash_pair(hash_bytes(unit, strlen(unit)), hash_bytes(frame->name, strlen(frame->name))));
}

void gcc_namer_init(struct gcc_namer *namer, const struct binary *binary, const struct source_map *map,
                    enum consumer consumer)
{
    *namer = (struct gcc_namer){.binary = binary, .consumer = consumer};
    VECTOR_EACH(function, &map->functions) {
        const struct source_frame *frame = (*function)->frame;
        /* The deleting destructor has the origin of the others, but not their code. */
        if (!frame->name_is_symbol && frame->origin && *frame->name != '~')
            own_copy_of(&namer->own_copies, *function, frame)->function = *function;
    }
}

void gcc_namer_deinit(struct gcc_namer *namer)
{
    MAP_DEINIT(&namer->own_copies);
    MAP_DEINIT(&namer->short_names);
}

static void note_short_name(struct gcc_namer *namer, const char *name, const struct source_frame *frame)
{
    const char *file = frame->file ? path_base_name(frame->file) : "";
    uint64_t definition = hash_pair(hash_bytes(file, strlen(file)), frame->declaration_line) | 1;
    struct gcc_short_name *known = MAP_PUT(&namer->short_names, hash_bytes(name, strlen(name)), 0);
    known->is_shared |= known->definition && known->definition != definition;
    known->definition = definition;
}

char *gcc_namer_name(struct gcc_namer *namer, const struct source_function *function, const struct source_frame *frame)
{
    bool is_short = frame->caller && !frame->name_is_symbol;
    const struct source_function *own = is_short ? own_copy_of(&namer->own_copies, function, frame)->function : NULL;
    if (own)
        return gcc_name_of_frame(namer->binary, own, own->frame, namer->consumer);
    char *name = gcc_name_of_frame(namer->binary, function, frame, namer->consumer);
    if (is_short)
        note_short_name(namer, name, frame);
    return name;
}

bool gcc_namer_is_short(const struct gcc_namer *namer, const char *name)
{
    return MAP_FIND(&namer->short_names, hash_bytes(name, strlen(name)), 0) != NULL;
}

bool gcc_namer_finds_alone(const struct gcc_namer *namer, const char *name)
{
    const struct gcc_short_name *known = MAP_FIND(&namer->short_names, hash_bytes(name, strlen(name)), 0);
    return !known || (!known->is_shared && namer->consumer < CONSUMER_GCC_16);
}
