#include "profile/merge.h"

#include "base/md5.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_CONFLICTS_NAMED = 10
};

/* One profile on its way into the sum. */
struct addition {
    struct merge *merge;
    const struct profile *profile;
    const char *path; /* NULL if it is the sum itself, whose names are being hashed */
    double weight;
    bool overflowed;
    size_t conflicts;
    uint64_t left_out;
    string_vector conflict_lines;
};

static const char *kind_of(const struct profile *profile)
{
    if (consumer_is_gcc(profile->consumer))
        return "a GCC profile";
    if (profile->kind == PROFILE_PROBES)
        return profile_is_flow_sensitive(profile) ? "a flow-sensitive probe profile" : "a probe profile";
    return profile_is_flow_sensitive(profile) ? "a flow-sensitive line profile" : "a line profile";
}

static const char *contexts_of(const struct profile *profile)
{
    static const char *const phrases[] = {[CONTEXTS_NONE] = "without contexts",
                                          [CONTEXTS_FLAT] = "with flat contexts",
                                          [CONTEXTS_PREINLINED] = "with pre-inlined contexts"};
    return phrases[profile->contexts];
}

static struct error *check_mix(const struct merge *merge, const struct profile *profile, const char *path)
{
    const struct profile *sum = &merge->sum;
    bool same_kind = strcmp(kind_of(sum), kind_of(profile)) == 0;
    if (!same_kind || sum->contexts != profile->contexts) {
        struct error *error = error_new("%s and %s do not mix", merge->first_path, path);
        error_detail(error, "%s is %s %s", merge->first_path, kind_of(sum), contexts_of(sum));
        error_detail(error, "%s is %s %s", path, kind_of(profile), contexts_of(profile));
        return error_detail(error, "Merge profiles of builds with the same flags, converted with the same options.");
    }
    if (sum->has_md5_names == profile->has_md5_names || merge->can_hash)
        return NULL;
    struct error *error = error_new("%s and %s do not mix", merge->first_path, path);
    error_detail(error, "%s has MD5 names, and the other has plain names",
                 sum->has_md5_names ? merge->first_path : path);
    return error_detail(error, "Use --format extbinary, which can hold the hashes of all names.");
}

static uint64_t guid_of(const struct addition *addition, const char *name)
{
    return addition->profile->has_md5_names ? strtoull(name, NULL, 10) : md5_low_64(name, strlen(name));
}

static const char *name_in_sum(const struct addition *addition, const char *name)
{
    struct profile *sum = &addition->merge->sum;
    if (!sum->has_md5_names || addition->profile->has_md5_names)
        return name;
    sum->has_uniq_names |= strstr(name, ".__uniq.") != NULL;
    char decimal[24];
    snprintf(decimal, sizeof decimal, "%" PRIu64, guid_of(addition, name));
    return interner_string(&sum->names, decimal);
}

static void add_count(struct addition *addition, uint64_t *sum, uint64_t count)
{
    profile_add_weighted(sum, count, addition->weight);
    addition->overflowed |= *sum == UINT64_MAX && count != UINT64_MAX;
}

/* Probe numbers mean other blocks once a function's control flow has changed, so such counts cannot be added. */
static bool agree_on_checksum(struct addition *addition, struct function_profile *to,
                              const struct function_profile *from)
{
    if (!from->checksum || from->checksum == to->checksum)
        return true;
    struct merge *merge = addition->merge;
    struct checksum_origin *origin =
        MAP_PUT(&merge->origins, guid_of(addition, from->name), to->checksum ? to->checksum : from->checksum);
    if (!to->checksum) {
        to->checksum = from->checksum;
        origin->path = origin->path ? origin->path : addition->path;
        return true;
    }
    addition->left_out = add_saturating(addition->left_out, from->total);
    if (addition->conflicts++ < MOST_CONFLICTS_NAMED)
        VECTOR_PUSH(&addition->conflict_lines, string_format("%s has another checksum in %s", from->name,
                                                             origin->path ? origin->path : merge->first_path));
    return false;
}

/* As in LLVM, the first profile that has a function gives its attributes. */
static void add_function(struct addition *addition, struct function_profile *to, bool is_new,
                         const struct function_profile *from)
{
    struct profile *sum = &addition->merge->sum;
    if (!agree_on_checksum(addition, to, from))
        return;
    if (is_new)
        to->attributes = from->attributes;
    if (!to->file && from->file)
        to->file = interner_string(&sum->names, from->file);
    add_count(addition, &to->total, from->total);
    add_count(addition, &to->head, from->head);
    VECTOR_EACH(from_line, &from->lines) {
        struct profile_line *line = profile_line(to, from_line->at);
        add_count(addition, &line->count, from_line->count);
        VECTOR_EACH(target, &from_line->targets)
            add_count(addition, &profile_target(sum, line, name_in_sum(addition, target->name))->count, target->count);
    }
    VECTOR_EACH(call, &from->inlined) {
        size_t before = to->inlined.count;
        struct function_profile *callee = profile_inlined(sum, to, call->at, name_in_sum(addition, call->callee->name));
        add_function(addition, callee, to->inlined.count > before, call->callee);
    }
}

static void add_functions(struct addition *addition)
{
    struct profile *sum = &addition->merge->sum;
    AUTO_VECTOR VECTOR(struct context_frame) callers = {0};
    VECTOR_EACH(each, &addition->profile->functions) {
        const struct function_profile *from = *each;
        callers.count = 0;
        for (size_t i = 0; i < from->caller_count; i++)
            VECTOR_PUSH(&callers,
                        (struct context_frame){name_in_sum(addition, from->callers[i].name), from->callers[i].at});
        size_t before = sum->functions.count;
        struct function_profile *to =
            profile_context(sum, callers.items, callers.count, name_in_sum(addition, from->name));
        add_function(addition, to, sum->functions.count > before, from);
    }
}

static void hash_sum(struct merge *merge)
{
    CLEANUP(profile_deinit) struct profile plain = merge->sum;
    merge->sum = (struct profile){.facts = plain.facts};
    profile_add_properties(&merge->sum, &plain);
    merge->sum.has_md5_names = true;
    struct addition addition = {.merge = merge, .profile = &plain, .weight = 1};
    add_functions(&addition);
    string_vector_deinit(&addition.conflict_lines);
}

static struct error *describe_conflicts(const struct addition *addition)
{
    struct error *warning =
        error_new("%s: left out %s function%s from another build, with %s of its samples", addition->path,
                  COUNTED(addition->conflicts),
                  text_of_share(MIN_OF(share_of(addition->left_out, profile_total(addition->profile)), 1)).text);
    VECTOR_EACH(line, &addition->conflict_lines)
        error_detail(warning, "%s", *line);
    if (addition->conflicts > MOST_CONFLICTS_NAMED)
        error_detail(warning, "and %s more", text_of_count(addition->conflicts - MOST_CONFLICTS_NAMED).text);
    const char *advice = addition->merge->conflict_advice;
    return error_detail(warning, "%s",
                        advice ? advice : "The earlier profile wins, so name that of the newest build first.");
}

/* Samples of unequal weight tell as much as fewer equal ones. */
static void add_facts(struct merge *merge, const struct profile *profile, double weight)
{
    struct profile_facts *sum = &merge->sum.facts, own = profile->facts;
    double total = weight * (double)profile_total(profile);
    merge->total += total;
    merge->variance += own.samples ? total * total / (double)own.samples : (double)NAN;
    sum->samples = merge->variance > 0 ? (uint64_t)fmin(round(merge->total * merge->total / merge->variance), 1e18) : 0;
    sum->from_stacks |= own.from_stacks;
    sum->correction =
        !merge->sum.functions.count || sum->correction == own.correction ? own.correction : CORRECTION_UNKNOWN;
}

struct error *merge_add(struct merge *merge, const struct profile *profile, const char *path, double weight)
{
    if (!profile->functions.count) {
        warnings_add(merge->warnings, error_new("%s holds no functions", path));
        if (!merge->lacks_symbol_list)
            profile_add_symbols(&merge->sum, &profile->symbols);
        return NULL;
    }
    if (merge->first_path) {
        TRY(check_mix(merge, profile, path));
        if (profile->has_md5_names && !merge->sum.has_md5_names)
            hash_sum(merge);
    } else {
        merge->first_path = path;
    }
    profile_add_properties(&merge->sum, profile);
    /* An input without a list does not know what its workload left cold, so the sum does not either. */
    merge->lacks_symbol_list |= !profile->symbols.count;
    if (merge->lacks_symbol_list)
        merge->sum.symbols.count = 0;
    add_facts(merge, profile, weight);
    struct addition addition = {.merge = merge, .profile = profile, .path = path, .weight = weight};
    add_functions(&addition);
    if (addition.conflicts)
        warnings_add(merge->warnings, describe_conflicts(&addition));
    string_vector_deinit(&addition.conflict_lines);
    if (addition.overflowed)
        return error_detail(error_new("a count passes 64 bits when %s is added", path), "Use smaller weights.");
    return NULL;
}

void merge_deinit(struct merge *merge)
{
    profile_deinit(&merge->sum);
    MAP_DEINIT(&merge->origins);
}
