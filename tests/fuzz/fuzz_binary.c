/* A program, library or kernel module: its headers, symbols, relocations and debug info. */
#include "binary/bolt_map.h"
#include "binary/dwarf/source_map.h"
#include "binary/names/code_names.h"
#include "tests/fuzz/fuzzing.h"

#include <sys/mman.h>
#include <unistd.h>

enum {
    PLACES = 64,
    PLACE_STEP = 16
};

static void check_function(const struct source_function *function)
{
    uint64_t reach = 0;
    VECTOR_EACH(interval, &function->intervals) {
        REQUIRE(reach <= interval->start && interval->start < interval->end);
        reach = interval->end;
        for (const struct source_frame *frame = interval->frame; frame; frame = frame->caller)
            REQUIRE(frame->name);
    }
}

static void describe(const struct binary *binary, struct warnings *warnings)
{
    uint64_t addresses[PLACES];
    for (uint64_t i = 0; i < PLACES; i++) {
        uint64_t address = addresses[i] = add_saturating(binary_code_start(binary), i * PLACE_STEP), start, end;
        const struct symbol *symbol = binary_symbol_at(binary, address);
        REQUIRE(!symbol || (symbol->start <= address && address < symbol->end));
        if (binary_code_extent(binary, address, &start, &end))
            REQUIRE(start <= address && address < end);
    }
    CLEANUP(source_map_deinit) struct source_map map = {0};
    if (fuzz_succeeded(source_map_build(&map, binary, addresses, PLACES, 1, warnings)))
        VECTOR_EACH(function, &map.functions)
            check_function(*function);
    CLEANUP(bolt_map_deinit) struct bolt_map moves = {0};
    if (fuzz_succeeded(bolt_map_read(&moves, binary)))
        VECTOR_EACH(part, &moves.parts)
            REQUIRE(bolt_map_anchor_at(&moves, part->start)->address == part->start);
}

static void name_code(const struct binary *binary, struct warnings *warnings)
{
    struct code_names *names = code_names_create(binary, "app", warnings);
    for (uint64_t i = 0; i < PLACES; i++) {
        uint64_t address = add_saturating(binary_code_start(binary), i * PLACE_STEP);
        struct named_code code;
        if (code_names_find(names, address, &code))
            REQUIRE(code.start <= address && address < code.end &&
                    (code_names_label(names, &code) || !code.is_function));
    }
    code_names_destroy(names);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int descriptor = memfd_create("binary", 0);
    REQUIRE(descriptor >= 0 && write(descriptor, bytes, size) == (ssize_t)size);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct binary_options options = {.warnings = &warnings};
    struct binary *binary;
    /* Under any other name an object file would be refused, and not linked as a module. */
    if (fuzz_succeeded(binary_open_from(descriptor, "/nonexistent/app.ko", &options, &binary))) {
        describe(binary, &warnings);
        name_code(binary, &warnings);
        binary_destroy(binary);
    }
    close(descriptor);
    return 0;
}
