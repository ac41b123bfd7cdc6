#include "toolchain/check/check_gcc.h"

#include "base/text.h"
#include "binary/demangle.h"
#include "convert/gcc/gcc_names.h"

#include <string.h>

/* GCC inlines early if the growth, times one more than the callee's calls, is small. These are in instructions. */
enum {
    COST_OF_CALL = 4,
    MOST_EARLY_GROWTH = 6,
};

struct inlined_size {
    uint64_t frame, unused_key;
    uint64_t instructions, calls;
    bool branches;
};

uint64_t check_gcc_key_of_short_name(const struct check_facts *facts, uint64_t caller, uint32_t offset,
                                     const char *name, uint64_t key)
{
    const struct profiled_function *function = MAP_FIND(&facts->functions, caller, 0);
    if (!function)
        return key;
    AUTO_FREE char *without_arguments = string_copy_length(name, strcspn(name, "<"));
    uint64_t found = key;
    VECTOR_EACH(landmark, &function->landmarks) {
        const struct profiled_function *callee =
            landmark->at.offset == offset && landmark->callee ? MAP_FIND(&facts->functions, landmark->callee, 0) : NULL;
        if (callee && callee->key == key)
            return key;
        AUTO_FREE char *readable = callee && text_starts_with(callee->name, "_Z") ? demangle(callee->name) : NULL;
        found = readable && strstr(readable, without_arguments) ? callee->key : found;
    }
    return found;
}

static uint64_t key_of(const number_map *keys, const struct source_frame *frame)
{
    return MAP_FIND(keys, (uintptr_t)frame, 0)->number;
}

static uint32_t offset_in(const struct source_frame *frame, uint32_t line)
{
    return (line - frame->declaration_line) & 0xffff;
}

/* GCC 16 keeps its belief that some code never runs, and shows it by where it puts that code. */
static void add_beliefs(struct check_facts *facts, const struct binary *binary, const struct source_function *function,
                        const number_map *keys)
{
    VECTOR_EACH(interval, &function->intervals) {
        const struct symbol *symbol = binary_symbol_at(binary, interval->start);
        bool is_cold = symbol && strstr(symbol->name, ".cold");
        uint32_t line = interval->line;
        /* That one call of a function is cold says nothing of its lines. */
        for (const struct source_frame *frame = interval->frame; frame; line = frame->call_line, frame = frame->caller)
            if (!is_cold || !frame->caller)
                check_facts_add(facts, key_of(keys, frame), FACT_RULED_OUT, offset_in(frame, line), is_cold);
    }
}

static void add_size(struct inlined_size *size, const struct binary *binary, struct decoder *decoder,
                     const struct source_interval *interval)
{
    struct byte_span code = binary_code_at(binary, interval->start);
    for (size_t at = 0; at < MIN_OF(code.size, interval->end - interval->start);) {
        struct instruction decoded = decoder_decode(decoder, code.bytes + at, code.size - at, interval->start + at);
        at += decoded.size;
        size->instructions += decoded.kind != INSTRUCTION_PADDING;
        size->calls += decoded.kind == INSTRUCTION_CALL || decoded.kind == INSTRUCTION_INDIRECT_CALL;
        size->branches |= decoded.kind == INSTRUCTION_CONDITIONAL;
    }
}

/* Before 16, GCC follows the profile's inlining only for a symbol. Whether it inlines early anyway is a guess by size.
 */
static void add_late_calls(struct check_facts *facts, const struct binary *binary, struct decoder *decoder,
                           const struct source_function *function, const number_map *keys)
{
    AUTO_MAP MAP(struct inlined_size) sizes = {0};
    VECTOR_EACH(interval, &function->intervals)
        for (const struct source_frame *frame = interval->frame; frame->caller; frame = frame->caller)
            if (!frame->name_is_symbol)
                add_size(MAP_PUT(&sizes, (uintptr_t)frame, 0), binary, decoder, interval);
    VECTOR_EACH(interval, &function->intervals) {
        for (const struct source_frame *frame = interval->frame; frame->caller; frame = frame->caller) {
            const struct inlined_size *size = MAP_FIND(&sizes, (uintptr_t)frame, 0);
            uint64_t growth = size ? size->instructions - MIN_OF(size->instructions, COST_OF_CALL) : 0;
            if (size && size->branches && growth * (size->calls + 1) > MOST_EARLY_GROWTH)
                check_facts_add(facts, key_of(keys, frame->caller), FACT_LATE_CALL,
                                offset_in(frame->caller, frame->call_line), key_of(keys, frame));
        }
    }
}

void check_gcc_add_function(struct check_facts *facts, const struct binary *binary, struct decoder *decoder,
                            const struct source_function *function, const number_map *keys)
{
    check_facts_add(facts, key_of(keys, function->frame), FACT_STANDS_ALONE, 0, 0);
    if (facts->profile->consumer >= CONSUMER_GCC_16)
        add_beliefs(facts, binary, function, keys);
    else
        add_late_calls(facts, binary, decoder, function, keys);
}

static uint64_t hash_of_stem(const char *symbol)
{
    return hash_bytes(symbol, strcspn(symbol, "."));
}

void check_gcc_add_symbols(struct check_facts *facts, const symbol_list *symbols)
{
    if (facts->profile->consumer < CONSUMER_GCC_16)
        return;
    /* Versions that the source writes out have no such symbol. */
    AUTO_MAP key_set cloned = {0};
    VECTOR_EACH(symbol, symbols)
        if (strstr(symbol->name, ".default"))
            MAP_PUT(&cloned, hash_of_stem(symbol->name), 0);
    VECTOR_EACH(symbol, symbols) {
        if (!MAP_FIND(&cloned, hash_of_stem(symbol->name), 0))
            continue;
        AUTO_FREE char *name = gcc_name_of_symbol(symbol->name, facts->profile->consumer);
        check_facts_add(facts, check_key_in_build(facts, name), FACT_OBSTACLE, 0, OBSTACLE_LATE_CLONE);
    }
}
