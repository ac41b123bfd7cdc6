#include "binary/names/code_names.h"

#include "base/interner.h"
#include "binary/demangle.h"
#include "binary/elf_file.h"
#include "binary/names/frame_bounds.h"
#include "binary/names/go_table.h"
#include "binary/names/packed_symbols.h"
#include "binary/plt.h"

#include <inttypes.h>

struct described_function {
    uint64_t start, unused_key;
    struct source_function *source; /* or NULL */
};

struct code_names {
    const struct binary *binary;
    const char *file;
    struct go_table go;
    struct packed_symbols packed;
    plt_stubs stubs;
    frame_bounds frames;
    MAP(struct described_function) described;
    struct arena arena;
    struct interner labels;
};

struct code_names *code_names_create(const struct binary *binary, const char *file, struct warnings *warnings)
{
    struct code_names *names = NEW(struct code_names);
    *names = (struct code_names){.binary = binary, .stubs = plt_find_all_stubs(binary)};
    names->file = interner_string(&names->labels, file);
    go_table_find(&names->go, binary);
    const struct section *section = binary_section(binary, ".gnu_debugdata");
    if (section && !binary_has_symbol_table(binary)) {
        struct error *error = packed_symbols_read(&names->packed, binary_section_bytes(binary, section));
        warnings_add(warnings, error_context(error, "%s: ignored the symbols in .gnu_debugdata", binary->path));
    }
    section = binary_section(binary, ".eh_frame");
    if (section)
        names->frames = frame_bounds_parse(binary_section_bytes(binary, section), section->header.sh_addr,
                                           gelf_fsize(binary->elf, ELF_T_ADDR, 1, EV_CURRENT));
    return names;
}

void code_names_destroy(struct code_names *names)
{
    if (!names)
        return;
    VECTOR_EACH(function, &names->described)
        if (function->source) {
            VECTOR_DEINIT(&function->source->ranges);
            VECTOR_DEINIT(&function->source->intervals);
        }
    MAP_DEINIT(&names->described);
    packed_symbols_deinit(&names->packed);
    VECTOR_DEINIT(&names->stubs);
    VECTOR_DEINIT(&names->frames);
    arena_deinit(&names->arena);
    interner_deinit(&names->labels);
    free(names);
}

/* In sorted items that begin with a start and an end. Narrows the range to the item, or else to the gap between two. */
static const void *narrow(const void *items, size_t count, size_t size, uint64_t address, struct address_range *range)
{
    size_t before = sorted_count_up_to(items, count, size, address);
    const uint64_t *last = before ? (const void *)((const char *)items + (before - 1) * size) : NULL;
    const uint64_t *next = before < count ? (const void *)((const char *)items + before * size) : NULL;
    bool holds = last && address < last[1];
    if (last)
        range->start = MAX_OF(range->start, last[holds ? 0 : 1]);
    if (holds || next)
        range->end = MIN_OF(range->end, holds ? last[1] : next[0]);
    return holds ? last : NULL;
}
#define NARROW(vector, address, range) narrow((vector)->items, (vector)->count, sizeof *(vector)->items, address, range)

/* Each source may fill only the gap that the better ones leave, so that no two stretches overlap. */
bool code_names_find(const struct code_names *names, uint64_t address, struct named_code *code)
{
    const struct binary *binary = names->binary;
    const struct code_region *region = VECTOR_RANGE_AT(&binary->code, address);
    if (!region)
        return false;
    struct address_range range = {region->start, region->end};
    struct go_function function;
    if (go_table_function_at(&names->go, address, &function, &range)) {
        *code = (struct named_code){.start = MAX_OF(range.start, function.start),
                                    .end = MIN_OF(range.end, function.end),
                                    .symbol = function.name,
                                    .is_function = true};
        return true;
    }
    const struct symbol *symbol = symbol_table_narrow(binary->symbols, binary, address, &range.start, &range.end);
    if (!symbol)
        symbol = packed_symbols_narrow(&names->packed, binary, address, &range.start, &range.end);
    const struct plt_stub *stub = symbol ? NULL : NARROW(&names->stubs, address, &range);
    bool is_function = symbol || stub || NARROW(&names->frames, address, &range);
    *code = (struct named_code){range.start, range.end, symbol ? symbol->name : NULL, stub ? stub->target : NULL,
                                is_function};
    return true;
}

const char *code_names_label(struct code_names *names, const struct named_code *code)
{
    bool is_plt = plt_holds(names->binary, code->start);
    if (code->symbol || (!code->is_function && !is_plt))
        return code->symbol;
    AUTO_FREE char *target = code->target ? demangle(code->target) : NULL;
    AUTO_FREE char *label = target
                                ? string_format("%s@plt", target)
                                : string_format("[%s %s0x%" PRIx64 "]", names->file, is_plt ? "PLT " : "", code->start);
    return interner_string(&names->labels, label);
}

bool code_names_have_lines(const struct code_names *names)
{
    return names->go.count > 0;
}

static bool find_go_function(const struct code_names *names, uint64_t address, struct go_function *function)
{
    return go_table_function_at(&names->go, address, function, &(struct address_range){0}) &&
           binary_code_at(names->binary, function->start).size > address - function->start;
}

void code_names_read_lines(struct code_names *names, uint64_t address)
{
    struct go_function function;
    if (!find_go_function(names, address, &function) || MAP_FIND(&names->described, function.start, 0))
        return;
    function.end = MIN_OF(function.end, function.start + binary_code_at(names->binary, function.start).size);
    struct source_function *source = ARENA_NEW(&names->arena, struct source_function);
    bool has_lines = go_table_describe(&names->go, &function, &names->arena, source);
    MAP_PUT(&names->described, function.start, 0)->source = has_lines ? source : NULL;
}

const struct source_function *code_names_source_at(const struct code_names *names, uint64_t address)
{
    struct go_function function;
    const struct described_function *found =
        find_go_function(names, address, &function) ? MAP_FIND(&names->described, function.start, 0) : NULL;
    return found && found->source && address < found->source->ranges.items->end ? found->source : NULL;
}
