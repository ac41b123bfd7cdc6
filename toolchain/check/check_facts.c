#include "toolchain/check/check_facts.h"

#include "base/md5.h"
#include "convert/gcc/gcc_names.h"
#include "convert/llvm/function_names.h"
#include "profile/edits/program_marks.h"
#include "profile/homes.h"
#include "toolchain/look_up.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

uint64_t check_key_in_profile(const char *name)
{
    const char *home = home_of(name), *end = home ? home - 1 : strstr(name, ".lto_priv.");
    size_t length = end ? (size_t)(end - name) : strlen(name);
    /* One build may have inlined a constructor, and the other not. */
    AUTO_FREE char *base = strstr(name, "C4") || strstr(name, "D4") ? string_copy_length(name, length) : NULL;
    if (base)
        gcc_name_base_variant(base, 4);
    return hash_bytes(base ? base : name, length) | 1;
}

bool check_is_set_aside(const struct check_facts *facts, const char *name)
{
    const char *home = home_of(name);
    VECTOR_EACH(path, &facts->own_profiles)
        if (home && home_is_end_of(home, *path))
            return false;
    return home != NULL;
}

uint64_t check_key_in_build(const struct check_facts *facts, const char *name)
{
    if (consumer_is_gcc(facts->profile->consumer))
        return check_key_in_profile(name);
    AUTO_FREE char *canonical = function_name_canonical(name);
    if (!facts->profile->has_md5_names)
        return check_key_in_profile(canonical);
    char *unique = facts->profile->has_uniq_names ? NULL : strstr(canonical, ".__uniq.");
    if (unique)
        *unique = 0;
    char decimal[24];
    snprintf(decimal, sizeof decimal, "%" PRIu64, md5_low_64(canonical, strlen(canonical)));
    return check_key_in_profile(decimal);
}

struct location check_location(const struct check_facts *facts, struct location at)
{
    if (facts->profile->kind == PROFILE_FLOW_SENSITIVE)
        at.discriminator &= 0xff;
    return at;
}

static void add_landmarks(struct check_facts *facts, const struct function_profile *copy)
{
    struct profiled_function *function = MAP_PUT(&facts->functions, check_key_in_profile(copy->name), 0);
    function->name = copy->name;
    VECTOR_EACH(line, &copy->lines) {
        function->lists_cold_lines |= line->count == 0;
        VECTOR_PUSH(&function->landmarks, (struct landmark){.at = check_location(facts, line->at)});
        VECTOR_EACH(target, &line->targets)
            VECTOR_PUSH(&function->landmarks,
                        (struct landmark){{line->at.offset, 0}, check_key_in_profile(target->name)});
    }
    VECTOR_EACH(call, &copy->inlined)
        VECTOR_PUSH(&function->landmarks,
                    (struct landmark){{call->at.offset, 0}, check_key_in_profile(call->callee->name)});
    VECTOR_EACH(call, &copy->inlined)
        add_landmarks(facts, call->callee);
}

static int compare_landmarks(const void *first, const void *second)
{
    const struct landmark *a = first, *b = second;
    ORDER_BY(a->at.offset, b->at.offset);
    return a->callee != b->callee ? compare_u64(a->callee, b->callee)
                                  : compare_u64(a->at.discriminator, b->at.discriminator);
}

void check_facts_init(struct check_facts *facts, const struct profile *profile, const struct profile *marked,
                      string_list own_profiles)
{
    *facts = (struct check_facts){.profile = profile, .marked = marked, .own_profiles = own_profiles};
    facts->may_skip_none = look_up_sees_coroutines(profile);
    source_judge_init(&facts->sources, marked);
    VECTOR_EACH(function, &profile->functions)
        if (!check_is_set_aside(facts, (*function)->name))
            add_landmarks(facts, *function);
    VECTOR_EACH(function, &facts->functions) {
        VECTOR_SORT(&function->landmarks, compare_landmarks);
        size_t kept = 0;
        VECTOR_EACH(landmark, &function->landmarks)
            if (!kept || compare_landmarks(landmark, &function->landmarks.items[kept - 1]) != 0)
                function->landmarks.items[kept++] = *landmark;
        function->landmarks.count = kept;
    }
}

void check_facts_deinit(struct check_facts *facts)
{
    VECTOR_EACH(function, &facts->functions)
        VECTOR_DEINIT(&function->landmarks);
    MAP_DEINIT(&facts->functions);
    MAP_DEINIT(&facts->known);
    source_judge_deinit(&facts->sources);
}

static uint64_t statement_of(enum fact_kind kind, uint32_t offset, uint64_t detail)
{
    return hash_pair((uint64_t)kind << 32 | offset, detail);
}

void check_facts_add(struct check_facts *facts, uint64_t function, enum fact_kind kind, uint32_t offset,
                     uint64_t detail)
{
    if (MAP_FIND(&facts->functions, function, 0))
        MAP_PUT(&facts->known, function, statement_of(kind, offset, detail));
}

uint32_t check_facts_add_line(struct check_facts *facts, uint64_t function, uint32_t declaration_line, uint32_t line)
{
    uint32_t offset = (line - declaration_line) & 0xffff;
    check_facts_add(facts, function, FACT_DEFINED, 0, 0);
    check_facts_add(facts, function, FACT_HAS_LINES, 0, 0);
    if (declaration_line)
        check_facts_add(facts, function, FACT_LINE_ZERO, (0 - declaration_line) & 0xffff, 0);
    if (line)
        check_facts_add(facts, function, FACT_LINE, offset, 0);
    return offset;
}

void check_facts_add_double(struct check_facts *facts, uint64_t function, unsigned clang_release)
{
    bool has_remedy = facts->may_skip_none && look_up_skips_coroutines(clang_release);
    if (!facts->skips_none)
        check_facts_add(facts, function, FACT_OBSTACLE, 0, has_remedy ? OBSTACLE_WITHOUT_FLAGS : OBSTACLE_SKIPPED);
}

void check_facts_add_source(struct check_facts *facts, uint64_t function, const char *path)
{
    if (check_facts_have(facts, function, FACT_SOURCE, 0, SOURCE_ALIKE))
        return;
    enum source_likeness likeness = source_judge_compare(&facts->sources, function, path);
    check_facts_add(facts, function, FACT_SOURCE, 0, likeness);
    if (likeness == SOURCE_SAME)
        check_facts_add(facts, function, FACT_SOURCE, 0, SOURCE_ALIKE);
}

void check_facts_add_program(struct check_facts *facts, const char *name, const char *main_source)
{
    MAP_PUT(&facts->known, 0, statement_of(FACT_PROGRAM, 0, program_marks_exclude(facts->marked, name, main_source)));
}

bool check_facts_show_other_program(const struct check_facts *facts)
{
    return check_facts_have(facts, 0, FACT_PROGRAM, 0, true) && !check_facts_have(facts, 0, FACT_PROGRAM, 0, false);
}

bool check_facts_have(const struct check_facts *facts, uint64_t function, enum fact_kind kind, uint32_t offset,
                      uint64_t detail)
{
    return MAP_FIND(&facts->known, function, statement_of(kind, offset, detail)) != NULL;
}
