#include "toolchain/check/check_binary.h"

#include "base/file.h"
#include "base/text.h"
#include "binary/code/instruction.h"
#include "binary/code/probes.h"
#include "binary/dwarf/twins.h"
#include "binary/plt.h"
#include "binary/thunks.h"
#include "convert/flow/producer.h"
#include "convert/gcc/gcc_names.h"
#include "convert/llvm/function_names.h"
#include "convert/select/binary_kind.h"
#include "convert/select/main_source.h"
#include "profile/discriminator.h"
#include "toolchain/check/check_gcc.h"
#include "toolchain/look_up.h"

#include <string.h>

struct reader {
    struct check_facts *facts;
    const struct binary *binary;
    const struct source_map *map;
    const twin_vector *twins;
    struct decoder *decoder;
    number_map frames; /* the key of each frame of the function being read */
    bool is_flow_sensitive;
    /* Of the function being read. */
    const struct source_function *function;
    bool is_from_gcc;
    uint64_t symbol_key;
};

/* Clones and split parts, such as f.isra.0 and f.cold, stand for f. */
static uint64_t key_of_symbol(const struct check_facts *facts, const struct symbol *symbol)
{
    size_t length = strstr(symbol->name, ".__uniq.") ? strlen(symbol->name) : strcspn(symbol->name, ".");
    AUTO_FREE char *name = consumer_is_gcc(facts->profile->consumer)
                               ? gcc_name_of_symbol(symbol->name, facts->profile->consumer)
                               : string_copy_length(symbol->name, length);
    return check_key_in_build(facts, name);
}

static uint64_t key_of_name(const struct reader *reader, const struct source_function *function,
                            const struct source_frame *frame)
{
    enum consumer consumer = reader->facts->profile->consumer;
    AUTO_FREE char *name =
        consumer_is_gcc(consumer) ? gcc_name_of_frame(reader->binary, function, frame, consumer) : NULL;
    return check_key_in_build(reader->facts, name ? name : frame->name);
}

static uint32_t add_line(struct reader *reader, uint64_t key, const struct source_frame *frame, uint32_t line,
                         uint32_t packed)
{
    uint32_t offset = check_facts_add_line(reader->facts, key, frame->declaration_line, line);
    if (reader->is_from_gcc || !MAP_FIND(&reader->facts->functions, key, 0))
        return offset;
    /* They are numbered in order, so the lower ones were there before optimization. */
    uint32_t base = reader->is_flow_sensitive ? packed & 0xff : discriminator_base(packed);
    for (; base && !check_facts_have(reader->facts, key, FACT_SITE, offset, base); base--) {
        check_facts_add(reader->facts, key, FACT_SITE, offset, base);
        check_facts_add(reader->facts, key, FACT_HAS_DISCRIMINATORS, 0, 0);
    }
    return offset;
}

/* Also notes the chain of calls that were inlined to get there. */
static uint64_t key_of_frame(struct reader *reader, const struct source_frame *frame)
{
    const struct map_number *known = MAP_FIND(&reader->frames, (uintptr_t)frame, 0);
    if (known)
        return known->number;
    uint64_t key = key_of_name(reader, reader->function, frame);
    bool is_for_gcc = consumer_is_gcc(reader->facts->profile->consumer);
    if (frame->caller && is_for_gcc && gcc_frame_is_rejoined_part(frame)) {
        key = key_of_frame(reader, frame->caller);
    } else if (frame->caller) {
        uint64_t caller = key_of_frame(reader, frame->caller);
        uint32_t offset = add_line(reader, caller, frame->caller, frame->call_line, frame->call_discriminator);
        if (is_for_gcc && !frame->name_is_symbol)
            key = check_gcc_key_of_short_name(reader->facts, caller, offset, frame->name, key);
        check_facts_add(reader->facts, caller, FACT_CALL, offset, key);
    } else if (!strchr(frame->name, '.') && MAP_FIND(&reader->facts->functions, reader->symbol_key, 0) &&
               !MAP_FIND(&reader->facts->functions, key, 0)) {
        key = reader->symbol_key;
    }
    check_facts_add_source(reader->facts, key, frame->file);
    MAP_PUT(&reader->frames, (uintptr_t)frame, 0)->number = key;
    return key;
}

/* The profile has the function that a stub led to, such as an ifunc's choice. */
static bool hides_callee(const struct binary *binary, const struct instruction *call)
{
    if (call->kind == INSTRUCTION_INDIRECT_CALL || call->kind == INSTRUCTION_INDIRECT_JUMP)
        return true;
    return (call->kind == INSTRUCTION_CALL || call->kind == INSTRUCTION_JUMP) &&
           (plt_holds(binary, call->target) || retpoline_return_of(binary, call->target));
}

static void add_calls(struct reader *reader, const struct source_interval *interval, uint64_t key, uint32_t offset)
{
    struct byte_span code = binary_code_at(reader->binary, interval->start);
    for (size_t at = 0; at < MIN_OF(code.size, interval->end - interval->start);) {
        struct instruction decoded =
            decoder_decode(reader->decoder, code.bytes + at, code.size - at, interval->start + at);
        at += decoded.size;
        if (hides_callee(reader->binary, &decoded))
            check_facts_add(reader->facts, key, FACT_CALL, offset, ANY_CALLEE);
        const struct symbol *symbol =
            instruction_is_direct(decoded.kind) ? binary_symbol_at(reader->binary, decoded.target) : NULL;
        if (!symbol || symbol->start != decoded.target)
            continue;
        check_facts_add(reader->facts, key, FACT_CALL, offset, key_of_symbol(reader->facts, symbol));
        const struct twin *twins = reader->twins->items;
        for (size_t i = VECTOR_COUNT_UP_TO(reader->twins, decoded.target) - 1;
             i != SIZE_MAX && twins[i].entry == decoded.target; i--)
            check_facts_add(reader->facts, key, FACT_CALL, offset,
                            key_of_symbol(reader->facts, &(struct symbol){.name = twins[i].symbol}));
        const struct source_function *callee = source_map_function_at(reader->map, decoded.target);
        if (callee)
            check_facts_add(reader->facts, key, FACT_CALL, offset, key_of_name(reader, callee, callee->frame));
    }
}

static void add_function(struct reader *reader, const struct source_function *function)
{
    const struct symbol *symbol = binary_symbol_at(reader->binary, function->entry);
    reader->symbol_key = symbol ? key_of_symbol(reader->facts, symbol) : 0;
    reader->function = function;
    reader->is_from_gcc = text_starts_with(function->producer, "GNU ");
    VECTOR_EACH(interval, &function->intervals) {
        uint64_t key = key_of_frame(reader, interval->frame);
        if (!MAP_FIND(&reader->facts->functions, key, 0))
            continue;
        add_calls(reader, interval, key,
                  add_line(reader, key, interval->frame, interval->line, interval->discriminator));
    }
    if (consumer_is_gcc(reader->facts->profile->consumer)) {
        VECTOR_EACH(statement, &function->statements)
            add_line(reader, key_of_frame(reader, statement->frame), statement->frame, statement->line, 0);
        check_gcc_add_function(reader->facts, reader->binary, reader->decoder, function, &reader->frames);
    }
    MAP_DEINIT(&reader->frames);
}

/* What a symbol's suffix tells of the function that it is named after. */
static void add_clang_obstacles(struct check_facts *facts, const struct symbol *symbol, unsigned clang_release)
{
    const char *dot = strchr(symbol->name, '.');
    if (!dot || !clang_release || strstr(symbol->name, ".__uniq."))
        return;
    if (text_ends_with(symbol->name, ".resolver") ||
        (function_name_is_coroutine_part(symbol->name) && look_up_skips_coroutines(clang_release)))
        check_facts_add_double(facts, key_of_symbol(facts, symbol), clang_release);
    uint64_t key = check_key_in_build(facts, symbol->name);
    if (key != key_of_symbol(facts, symbol))
        check_facts_add(facts, key, FACT_OBSTACLE, 0, OBSTACLE_WITHOUT_FLAGS);
}

/* The lines may all match, and the compiler still refuse the file. One function that it could serve is enough. */
static struct error *check_compiler(const struct profile *profile, const struct binary *binary,
                                    const struct source_map *map)
{
    unsigned release = 0;
    VECTOR_EACH(function, &map->functions) {
        unsigned own = gcc_release_of_producer((*function)->producer);
        if ((own ? consumer_of_gcc(own) : CONSUMER_LLVM) == profile->consumer)
            return NULL;
        release = MAX_OF(release, own);
    }
    if (!map->functions.count)
        return NULL;
    if (!release)
        return error_detail(error_new("%s was not built by GCC, and only GCC reads this profile", binary_path(binary)),
                            "Profile this compiler's own build, without --format gcc.");
    return error_detail(
        error_new("%s was built by GCC %u, which cannot read this profile", binary_path(binary), release),
        "Convert the recording again with --format gcc --gcov-version %u.", consumer_of_gcc(release));
}

static struct error *find_twins(struct twins *twins, const struct binary *binary, const struct source_map *map,
                                size_t jobs)
{
    AUTO_MAP key_set entries = {0};
    VECTOR_EACH(function, &map->functions)
        MAP_PUT(&entries, (*function)->entry, 0);
    twins_list(twins, binary, map, &entries);
    return twins_describe(twins, binary, jobs);
}

/* Every function is read, since a profiled one may now be inlined anywhere. */
static struct error *add_lines(struct check_facts *facts, const struct binary *binary, size_t jobs,
                               struct warnings *warnings)
{
    if (!binary_has_debug_info(binary))
        warnings_add(warnings,
                     error_detail(error_new("%s has no debug info, so no line can be compared", binary_path(binary)),
                                  "Check a build made with -g, before it is stripped."));
    CLEANUP(u64_vector_deinit) u64_vector starts = {0};
    AUTO_VECTOR symbol_list symbols = binary_code_symbols(binary);
    VECTOR_EACH(symbol, &symbols) {
        VECTOR_PUSH(&starts, symbol->start);
        check_facts_add(facts, key_of_symbol(facts, symbol), FACT_DEFINED, 0, 0);
    }
    u64_vector_sort_unique(&starts);
    CLEANUP(source_map_deinit) struct source_map map = {0};
    TRY(source_map_build(&map, binary, starts.items, starts.count, jobs, warnings));
    warnings_add(warnings, check_compiler(facts->profile, binary, &map));
    /* A resolver has no debug info, and follows the code of its unit. */
    const char *producer = "";
    VECTOR_EACH(symbol, &symbols) {
        const struct source_function *function = source_map_function_at(&map, symbol->start);
        producer = function ? function->producer : producer;
        add_clang_obstacles(facts, symbol, clang_release_of_producer(producer));
    }
    check_gcc_add_symbols(facts, &symbols);
    struct reader reader = {
        .facts = facts, .binary = binary, .map = &map, .is_flow_sensitive = binary_is_flow_sensitive(binary)};
    CLEANUP(twins_deinit) struct twins twins = {0};
    TRY(find_twins(&twins, binary, &map, jobs));
    reader.twins = &twins.list;
    TRY(decoder_create(binary_machine(binary), &reader.decoder));
    VECTOR_EACH(function, &map.functions)
        add_function(&reader, *function);
    VECTOR_EACH(twin, &twins.list)
        if (twin->source.frame && MAP_FIND(&facts->functions, check_key_in_build(facts, twin->source.frame->name), 0))
            add_function(&reader, &twin->source);
    decoder_destroy(reader.decoder);
    return NULL;
}

static struct error *add_checksums(struct check_facts *facts, const struct binary *binary)
{
    if (!binary_has_probes(binary))
        return error_detail(error_new("%s has no pseudo probes, but the profile is made of them", binary_path(binary)),
                            "Build it with -fpseudo-probe-for-profiling, as the profiled build was.");
    CLEANUP(probes_deinit) struct probes probes = {0};
    TRY(probes_read_descriptors(&probes, binary));
    VECTOR_EACH(function, &probes.descriptors) {
        uint64_t key = check_key_in_build(facts, function->name);
        check_facts_add(facts, key, FACT_DEFINED, 0, 0);
        check_facts_add(facts, key, FACT_CHECKSUM, 0, function->checksum);
    }
    return NULL;
}

struct error *check_binary(struct check_facts *facts, const struct binary *binary, size_t jobs,
                           struct warnings *warnings)
{
    if (binary_is_debug_file(binary))
        return error_detail(error_new("%s is a debug file, which holds no code", binary_path(binary)),
                            "Pass the binary that it belongs to.");
    AUTO_FREE char *main_source = main_source_find(binary);
    if (main_source)
        check_facts_add_program(facts, path_base_name(binary_path(binary)), main_source);
    return facts->profile->kind == PROFILE_PROBES ? add_checksums(facts, binary)
                                                  : add_lines(facts, binary, jobs, warnings);
}
