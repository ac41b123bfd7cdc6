#include "profile/profile.h"

#include <math.h>
#include <string.h>

static uint64_t location_key(struct location at)
{
    return (uint64_t)at.offset << 32 | at.discriminator;
}

static struct function_profile *function_create(const char *interned_name)
{
    struct function_profile *function = NEW(struct function_profile);
    function->name = interned_name;
    return function;
}

static void function_destroy(struct function_profile *function)
{
    VECTOR_EACH(line, &function->lines)
        VECTOR_DEINIT(&line->targets);
    VECTOR_EACH(call, &function->inlined)
        function_destroy(call->callee);
    VECTOR_DEINIT(&function->lines);
    VECTOR_DEINIT(&function->inlined);
    free(function);
}

struct function_profile *profile_own_context(struct profile *profile, const struct context_frame *callers, size_t count,
                                             const char *name)
{
    size_t chain = count ? interner_add(&profile->caller_chains, callers, count * sizeof *callers) + 1 : 0;
    size_t number = interner_add(&profile->names, name, strlen(name));
    struct function_by_name *entry = MAP_PUT(&profile->by_name, number, chain);
    if (!entry->function) {
        entry->function = function_create(profile->names.entries.items[number].bytes);
        entry->function->callers = chain ? profile->caller_chains.entries.items[chain - 1].bytes : NULL;
        entry->function->caller_count = count;
        VECTOR_PUSH(&profile->functions, entry->function);
    }
    return entry->function;
}

struct function_profile *profile_context(struct profile *profile, const struct context_frame *callers, size_t count,
                                         const char *name)
{
    AUTO_FREE struct context_frame *own = count ? memory_zeroed(count, sizeof *own) : NULL;
    for (size_t i = 0; i < count; i++)
        own[i] = (struct context_frame){interner_string(&profile->names, callers[i].name), callers[i].at};
    return profile_own_context(profile, own, count, name);
}

struct function_profile *profile_function(struct profile *profile, const char *name)
{
    return profile_context(profile, NULL, 0, name);
}

struct function_profile *profile_find(const struct profile *profile, const char *name)
{
    size_t number = interner_find(&profile->names, name, strlen(name));
    const struct function_by_name *entry = MAP_FIND(&profile->by_name, number, 0);
    return entry ? entry->function : NULL;
}

void profile_rename(struct profile *profile, const char *name, const char *new_name)
{
    struct function_profile *function = profile_find(profile, name);
    if (!function || profile_find(profile, new_name))
        return;
    MAP_REMOVE(&profile->by_name, interner_find(&profile->names, name, strlen(name)), 0);
    MAP_PUT(&profile->by_name, interner_add(&profile->names, new_name, strlen(new_name)), 0)->function = function;
    function->name = interner_string(&profile->names, new_name);
}

static int compare_lines(const void *left, const void *right)
{
    const struct profile_line *a = left, *b = right;
    return compare_u64(location_key(a->at), location_key(b->at));
}

static int compare_calls(const void *left, const void *right)
{
    const struct inlined_call *a = left, *b = right;
    int order = compare_u64(location_key(a->at), location_key(b->at));
    return order ? order : strcmp(a->callee->name, b->callee->name);
}

/* Where `key` is among sorted items, or would go. */
static size_t place_among(const void *items, size_t count, size_t size, const void *key,
                          int (*compare)(const void *, const void *))
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (compare((const char *)items + middle * size, key) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct function_profile *profile_inlined(struct profile *profile, struct function_profile *caller, struct location at,
                                         const char *name)
{
    struct function_profile named = {.name = name};
    struct inlined_call key = {.at = at, .callee = &named};
    size_t index = place_among(caller->inlined.items, caller->inlined.count, sizeof key, &key, compare_calls);
    if (index < caller->inlined.count && compare_calls(&caller->inlined.items[index], &key) == 0)
        return caller->inlined.items[index].callee;
    VECTOR_RESERVE(&caller->inlined, 1);
    struct inlined_call *place = &caller->inlined.items[index];
    memmove(place + 1, place, (caller->inlined.count++ - index) * sizeof *place);
    *place = (struct inlined_call){.at = at, .callee = function_create(interner_string(&profile->names, name))};
    return place->callee;
}

struct profile_line *profile_line(struct function_profile *function, struct location at)
{
    struct profile_line key = {.at = at};
    size_t index = place_among(function->lines.items, function->lines.count, sizeof key, &key, compare_lines);
    if (index < function->lines.count && compare_lines(&function->lines.items[index], &key) == 0)
        return &function->lines.items[index];
    VECTOR_RESERVE(&function->lines, 1);
    struct profile_line *place = &function->lines.items[index];
    memmove(place + 1, place, (function->lines.count++ - index) * sizeof *place);
    *place = key;
    return place;
}

struct profile_line *profile_find_line(const struct function_profile *function, struct location at)
{
    return function->lines.count ? bsearch(&(struct profile_line){.at = at}, function->lines.items,
                                           function->lines.count, sizeof *function->lines.items, compare_lines)
                                 : NULL;
}

struct call_target *profile_target(struct profile *profile, struct profile_line *line, const char *name)
{
    const char *interned = interner_string(&profile->names, name);
    VECTOR_EACH(target, &line->targets)
        if (target->name == interned)
            return target;
    VECTOR_PUSH(&line->targets, (struct call_target){.name = interned});
    return VECTOR_LAST(&line->targets);
}

void profile_line_raise_to_calls(struct profile_line *line)
{
    uint64_t calls = 0;
    VECTOR_EACH(target, &line->targets)
        add_to_count(&calls, target->count);
    line->count = MAX_OF(line->count, calls);
}

struct profile_line *profile_append_line(struct function_profile *function, struct location at)
{
    VECTOR_PUSH(&function->lines, (struct profile_line){.at = at});
    return VECTOR_LAST(&function->lines);
}

struct function_profile *profile_append_inlined(struct profile *profile, struct function_profile *caller,
                                                struct location at, const char *name)
{
    struct function_profile *callee = function_create(interner_string(&profile->names, name));
    VECTOR_PUSH(&caller->inlined, (struct inlined_call){.at = at, .callee = callee});
    return callee;
}

static void line_absorb(struct profile *profile, struct profile_line *line, struct profile_line *twin,
                        size_t most_targets)
{
    line->count = add_saturating(line->count, twin->count);
    VECTOR_EACH(other, &twin->targets) {
        if (line->targets.count > most_targets)
            break;
        struct call_target *target = profile_target(profile, line, other->name);
        target->count = add_saturating(target->count, other->count);
    }
    VECTOR_DEINIT(&twin->targets);
}

/* Destroys the twin, and leaves the function unsorted. */
static void function_absorb(struct function_profile *function, struct function_profile *twin)
{
    function->total = add_saturating(function->total, twin->total);
    function->checksum = function->checksum ? function->checksum : twin->checksum;
    function->attributes |= twin->attributes;
    VECTOR_APPEND(&function->lines, &twin->lines);
    VECTOR_APPEND(&function->inlined, &twin->inlined);
    twin->lines.count = twin->inlined.count = 0;
    function_destroy(twin);
}

static bool function_sort(struct profile *profile, struct function_profile *function, size_t most_targets)
{
    size_t lines = 0, calls = 0;
    VECTOR_SORT(&function->lines, compare_lines);
    VECTOR_EACH(line, &function->lines) {
        if (lines && compare_lines(&function->lines.items[lines - 1], line) == 0)
            line_absorb(profile, &function->lines.items[lines - 1], line, most_targets);
        else
            function->lines.items[lines++] = *line;
    }
    function->lines.count = lines;
    VECTOR_SORT(&function->inlined, compare_calls);
    VECTOR_EACH(call, &function->inlined) {
        if (calls && compare_calls(&function->inlined.items[calls - 1], call) == 0)
            function_absorb(function->inlined.items[calls - 1].callee, call->callee);
        else
            function->inlined.items[calls++] = *call;
    }
    function->inlined.count = calls;
    VECTOR_EACH(line, &function->lines)
        if (line->targets.count > most_targets)
            return false;
    VECTOR_EACH(call, &function->inlined)
        if (!function_sort(profile, call->callee, most_targets))
            return false;
    return true;
}

bool profile_sort(struct profile *profile, size_t most_targets)
{
    VECTOR_EACH(function, &profile->functions)
        if (!function_sort(profile, *function, most_targets))
            return false;
    return true;
}

void profile_add_weighted(uint64_t *sum, uint64_t count, double weight)
{
    /* A long double holds every count exactly, which a double would not. */
    long double scaled = weight == 1 ? (long double)count : roundl((long double)count * weight);
    if (scaled > 0)
        *sum = add_saturating(*sum, scaled >= (long double)UINT64_MAX ? UINT64_MAX : (uint64_t)scaled);
}

void profile_add_function(struct profile *profile, struct function_profile *function,
                          const struct function_profile *other, double weight)
{
    profile_add_weighted(&function->total, other->total, weight);
    profile_add_weighted(&function->head, other->head, weight);
    function->checksum = function->checksum ? function->checksum : other->checksum;
    if (!function->file && other->file)
        function->file = interner_string(&profile->names, other->file);
    function->attributes |= other->attributes;
    VECTOR_EACH(other_line, &other->lines) {
        struct profile_line *line = profile_line(function, other_line->at);
        profile_add_weighted(&line->count, other_line->count, weight);
        VECTOR_EACH(target, &other_line->targets)
            profile_add_weighted(&profile_target(profile, line, target->name)->count, target->count, weight);
    }
    VECTOR_EACH(call, &other->inlined)
        profile_add_function(profile, profile_inlined(profile, function, call->at, call->callee->name), call->callee,
                             weight);
}

void profile_add_symbols(struct profile *profile, const string_list *symbols)
{
    if (!symbols->count)
        return;
    AUTO_MAP key_set listed = {0};
    VECTOR_EACH(name, &profile->symbols)
        MAP_PUT(&listed, (uintptr_t)*name, 0);
    VECTOR_EACH(name, symbols) {
        const char *interned = interner_string(&profile->names, *name);
        size_t before = listed.count;
        MAP_PUT(&listed, (uintptr_t)interned, 0);
        if (listed.count > before)
            VECTOR_PUSH(&profile->symbols, interned);
    }
}

void profile_add_properties(struct profile *profile, const struct profile *other)
{
    if (!profile->functions.count) {
        profile->kind = other->kind;
        profile->has_flow_sensitive_probes = other->has_flow_sensitive_probes;
        profile->consumer = other->consumer;
        profile->contexts = other->contexts;
        profile->has_md5_names = other->has_md5_names;
    }
    profile->is_partial |= other->is_partial;
    profile->has_uniq_names |= other->has_uniq_names;
    profile_add_symbols(profile, &other->symbols);
}

void profile_add(struct profile *profile, const struct profile *other, double weight)
{
    profile_add_properties(profile, other);
    VECTOR_EACH(function, &other->functions)
        profile_add_function(
            profile, profile_context(profile, (*function)->callers, (*function)->caller_count, (*function)->name),
            *function, weight);
}

uint64_t profile_total(const struct profile *profile)
{
    uint64_t total = 0;
    VECTOR_EACH(function, &profile->functions)
        total = add_saturating(total, (*function)->total);
    return total;
}

void profile_drop_inlined(struct function_profile *function,
                          bool (*is_unwanted)(const struct function_profile *callee, const void *context),
                          const void *context)
{
    size_t kept = 0;
    VECTOR_EACH(call, &function->inlined) {
        if (is_unwanted(call->callee, context)) {
            function_destroy(call->callee);
            continue;
        }
        profile_drop_inlined(call->callee, is_unwanted, context);
        function->inlined.items[kept++] = *call;
    }
    function->inlined.count = kept;
}

void profile_deinit(struct profile *profile)
{
    VECTOR_EACH(function, &profile->functions)
        function_destroy(*function);
    VECTOR_DEINIT(&profile->functions);
    VECTOR_DEINIT(&profile->symbols);
    buffer_deinit(&profile->source_marks);
    buffer_deinit(&profile->program_marks);
    MAP_DEINIT(&profile->by_name);
    interner_deinit(&profile->names);
    interner_deinit(&profile->caller_chains);
    *profile = (struct profile){0};
}
