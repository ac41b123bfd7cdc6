#include "profile/merge.h"

#include "base/md5.h"
#include "base/text.h"
#include "profile/edits/anchors.h"
#include "profile/edits/mixed_alignment.h"
#include "profile/edits/program_marks.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_CONFLICTS_NAMED = 10,
    MOST_INPUTS_NAMED = 5, /* for their conflicts */
};

/* One profile on its way into the sum. */
struct addition {
    struct merge *merge;
    const struct profile *profile;
    const char *path; /* NULL if it is the sum itself, whose names are being hashed */
    double weight;
    bool overflowed;
    struct moves moves;
    key_set conflicts, replaced; /* names, as the sum has interned them */
    uint64_t left_out;
    string_vector conflict_lines;
};

static void addition_deinit(struct addition *addition)
{
    moves_deinit(&addition->moves);
    MAP_DEINIT(&addition->conflicts);
    MAP_DEINIT(&addition->replaced);
    string_vector_deinit(&addition->conflict_lines);
}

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

/* Interned in the sum. The move may be NULL. */
static const char *name_in_sum(const struct addition *addition, const char *name, const struct function_move *move)
{
    struct profile *sum = &addition->merge->sum;
    name = move && move->new_name ? move->new_name : name;
    if (!sum->has_md5_names || addition->profile->has_md5_names)
        return interner_string(&sum->names, name);
    sum->has_uniq_names |= strstr(name, ".__uniq.") != NULL;
    char decimal[24];
    snprintf(decimal, sizeof decimal, "%" PRIu64, md5_low_64(name, strlen(name)));
    return interner_string(&sum->names, decimal);
}

static void add_count(struct addition *addition, uint64_t *sum, uint64_t count)
{
    profile_add_weighted(sum, count, addition->weight);
    addition->overflowed |= *sum == UINT64_MAX && count != UINT64_MAX;
}

/* One function of the input, inlined or not. */
struct arrival {
    const struct function_profile *from;
    const struct function_move *move; /* NULL if it has no outline */
    const char *name;                 /* in the sum */
};

static struct arrival arrival_of(struct addition *addition, const struct function_profile *from)
{
    const struct function_move *move = moves_find(&addition->moves, from->name, from->file);
    return (struct arrival){from, move, name_in_sum(addition, from->name, move)};
}

static void leave_out(struct addition *addition, struct arrival arrival, const char *reason, const char *winner)
{
    uint64_t total = 0;
    profile_add_weighted(&total, arrival.from->total, addition->weight);
    shortfall_leave_out(&addition->merge->shortfall, arrival.name, total);
    addition->left_out = add_saturating(addition->left_out, arrival.from->total);
    if (MAP_FIND(&addition->conflicts, (uintptr_t)arrival.name, 0))
        return;
    MAP_PUT(&addition->conflicts, (uintptr_t)arrival.name, 0);
    if (addition->conflicts.count <= MOST_CONFLICTS_NAMED)
        VECTOR_PUSH(&addition->conflict_lines, string_format("%s %s %s", arrival.from->name, reason, winner));
}

/* Probe numbers mean other blocks once a function's control flow has changed, so such counts cannot be added. */
static bool is_admitted(struct addition *addition, struct arrival arrival)
{
    struct merge *merge = addition->merge;
    uint64_t name = (uintptr_t)arrival.name, checksum = arrival.from->checksum;
    const struct checksum_origin *origin = checksum ? MAP_FIND(&merge->origins, name, 0) : NULL;
    if (origin && origin->input < merge->inputs && !MAP_FIND(&merge->origins, name, checksum))
        leave_out(addition, arrival, "has another checksum in", origin->path);
    else if (arrival.move && arrival.move->verdict == MOVE_LOST)
        leave_out(addition, arrival, "cannot be aligned with its lines in",
                  merge->anchors->states.items[arrival.move->anchor].origin);
    else
        return true;
    return false;
}

static bool is_any(const struct function_profile *callee, const void *context)
{
    (void)callee, (void)context;
    return true;
}

/* Its zeros would call the lines of another build cold. */
static void clear_function(struct function_profile *function)
{
    VECTOR_EACH(line, &function->lines)
        VECTOR_DEINIT(&line->targets);
    function->lines.count = 0;
    profile_drop_inlined(function, is_any, NULL);
}

/* Namesakes may have several checksums in one build. */
static bool agree_on_checksum(struct addition *addition, struct function_profile *to, struct arrival arrival)
{
    struct merge *merge = addition->merge;
    const struct function_profile *from = arrival.from;
    if (!from->checksum)
        return true;
    if (to->checksum && to->checksum != from->checksum) {
        if (to->total || !from->total) {
            const struct checksum_origin *origin = MAP_FIND(&merge->origins, (uintptr_t)arrival.name, to->checksum);
            leave_out(addition, arrival, "has another checksum in", origin ? origin->path : merge->first_path);
            return false;
        }
        clear_function(to);
    }
    to->checksum = from->checksum;
    for (size_t i = 0; i < 2 && from->total; i++) {
        struct checksum_origin *origin = MAP_PUT(&merge->origins, (uintptr_t)arrival.name, i ? from->checksum : 0);
        if (!origin->path) {
            origin->path = addition->path ? addition->path : merge->first_path;
            origin->input = merge->inputs;
        }
    }
    return true;
}

static bool move_location(const struct function_move *move, struct location *at)
{
    return !move || line_move_apply(&move->lines, at);
}

/* By how much the sum's counts will grow, going by the hottest line that both have. */
static double growth_of(const struct addition *addition, const struct function_profile *to, struct arrival arrival)
{
    uint64_t hottest = 0, added = 0;
    VECTOR_EACH(old, &arrival.from->lines) {
        struct location at = old->at;
        const struct profile_line *line = move_location(arrival.move, &at) ? profile_find_line(to, at) : NULL;
        if (line && old->count && line->count > hottest) {
            hottest = line->count;
            added = old->count;
        }
    }
    return 1 + addition->weight * share_of(added, hottest);
}

/* Lines that this build lacks grow as their neighbours do. */
static void raise_new_lines(struct addition *addition, struct function_profile *to, struct arrival arrival)
{
    const struct line_move *lines = &arrival.move->lines;
    size_t end = 0;
    for (size_t i = 0; i < lines->count; i++)
        end = lines->places[i] == LINE_GONE ? end : lines->places[i] + 1;
    AUTO_FREE bool *is_old = memory_zeroed(end + 1, sizeof *is_old);
    for (size_t i = 0; i < lines->count; i++)
        is_old[MIN_OF(lines->places[i], end)] = true;
    struct shortfall *shortfall = &addition->merge->shortfall;
    double factor = growth_of(addition, to, arrival);
    VECTOR_EACH(line, &to->lines)
        if (line->at.offset < end && !is_old[line->at.offset])
            add_to_count(&to->total, shortfall_raise_line(shortfall, line, factor));
    VECTOR_EACH(call, &to->inlined)
        if (call->at.offset < end && !is_old[call->at.offset])
            add_to_count(&to->total, shortfall_raise_function(shortfall, call->callee, factor));
}

static void add_line(struct addition *addition, struct profile_line *line, const struct profile_line *from)
{
    add_count(addition, &line->count, from->count);
    VECTOR_EACH(target, &from->targets) {
        const char *name = name_in_sum(addition, target->name, moves_find_rename(&addition->moves, target->name));
        add_count(addition, &profile_target(&addition->merge->sum, line, name)->count, target->count);
    }
}

/* As in LLVM, the first profile that has a function gives its attributes. */
static void add_function(struct addition *addition, struct function_profile *to, bool is_new, struct arrival arrival)
{
    struct merge *merge = addition->merge;
    const struct function_profile *from = arrival.from;
    if (!agree_on_checksum(addition, to, arrival))
        return;
    if (is_new)
        to->attributes = from->attributes;
    if (!to->file && from->file)
        to->file = interner_string(&merge->sum.names, from->file);
    if (arrival.move) {
        anchors_name(merge->anchors, arrival.move->anchor, arrival.name);
        merge->anchors->states.items[arrival.move->anchor].has_counts |= from->total > 0;
    }
    if (arrival.move && arrival.move->lines.count && !is_new)
        raise_new_lines(addition, to, arrival);
    add_count(addition, &to->total, from->total);
    add_count(addition, &to->head, from->head);
    VECTOR_EACH(line, &from->lines) {
        struct location at = line->at;
        if (move_location(arrival.move, &at))
            add_line(addition, profile_line(to, at), line);
    }
    VECTOR_EACH(call, &from->inlined) {
        struct location at = call->at;
        struct arrival inlined = arrival_of(addition, call->callee);
        if (!move_location(arrival.move, &at) || !is_admitted(addition, inlined))
            continue;
        size_t before = to->inlined.count;
        struct function_profile *callee = profile_inlined(&merge->sum, to, at, inlined.name);
        add_function(addition, callee, to->inlined.count > before, inlined);
    }
}

static void add_functions(struct addition *addition)
{
    struct profile *sum = &addition->merge->sum;
    AUTO_VECTOR VECTOR(struct context_frame) callers = {0};
    VECTOR_EACH(each, &addition->profile->functions) {
        struct arrival arrival = arrival_of(addition, *each);
        if (!is_admitted(addition, arrival))
            continue;
        callers.count = 0;
        for (size_t i = 0; i < (*each)->caller_count; i++) {
            struct context_frame frame = (*each)->callers[i];
            const struct function_move *move = moves_find(&addition->moves, frame.name, NULL);
            frame.name = name_in_sum(addition, frame.name, move);
            /* A context starts after the last call that cannot be found. */
            if ((move && move->verdict == MOVE_LOST) || !move_location(move, &frame.at))
                callers.count = 0;
            else
                VECTOR_PUSH(&callers, frame);
        }
        size_t before = sum->functions.count;
        struct function_profile *to = profile_context(sum, callers.items, callers.count, arrival.name);
        add_function(addition, to, sum->functions.count > before, arrival);
    }
}

static void find_replaced(struct addition *addition, const struct function_profile *function)
{
    struct arrival arrival = arrival_of(addition, function);
    if (arrival.move && arrival.move->verdict == MOVE_REPLACED)
        MAP_PUT(&addition->replaced, (uintptr_t)arrival.name, 0);
    VECTOR_EACH(call, &function->inlined)
        find_replaced(addition, call->callee);
}

static void clear_replaced(const struct addition *addition, struct function_profile *function)
{
    if (!function->total && MAP_FIND(&addition->replaced, (uintptr_t)function->name, 0))
        clear_function(function);
    VECTOR_EACH(call, &function->inlined)
        clear_replaced(addition, call->callee);
}

/* Functions whose earlier builds have no counts take this one's lines, if they do not fit. */
static void replace_idle_functions(struct addition *addition)
{
    VECTOR_EACH(function, &addition->profile->functions)
        find_replaced(addition, *function);
    if (!addition->replaced.count)
        return;
    VECTOR_EACH(function, &addition->merge->sum.functions)
        clear_replaced(addition, *function);
    struct error *warning =
        error_new("%s: %s function%s cannot be aligned with another build, which has no samples there", addition->path,
                  COUNTED(addition->replaced.count));
    for (size_t i = 0; i < MIN_OF(addition->replaced.count, (size_t)MOST_CONFLICTS_NAMED); i++)
        error_detail(warning, "%s keeps this build's lines", (const char *)addition->replaced.items[i].key);
    warnings_add(addition->merge->warnings, warning);
}

static void forget_names(struct merge *merge)
{
    if (merge->anchors)
        anchors_deinit(merge->anchors);
    free(merge->anchors);
    merge->anchors = NULL;
    MAP_DEINIT(&merge->origins);
    shortfall_deinit(&merge->shortfall);
}

static void hash_sum(struct merge *merge)
{
    shortfall_make_up(&merge->shortfall, &merge->sum);
    forget_names(merge);
    CLEANUP(profile_deinit) struct profile plain = merge->sum;
    merge->sum = (struct profile){.facts = plain.facts};
    profile_add_properties(&merge->sum, &plain);
    merge->sum.has_md5_names = true;
    CLEANUP(addition_deinit) struct addition addition = {.merge = merge, .profile = &plain, .weight = 1};
    add_functions(&addition);
}

static struct error *describe_conflicts(const struct addition *addition)
{
    size_t conflicts = addition->conflicts.count;
    struct error *warning = error_new(
        "%s: left out %s function%s from another build, with %s of its samples", addition->path, COUNTED(conflicts),
        text_of_share(MIN_OF(share_of(addition->left_out, profile_total(addition->profile)), 1)).text);
    VECTOR_EACH(line, &addition->conflict_lines)
        error_detail(warning, "%s", *line);
    if (conflicts > MOST_CONFLICTS_NAMED)
        error_detail(warning, "and %s more", text_of_count(conflicts - MOST_CONFLICTS_NAMED).text);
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

static struct anchors *anchors_of(struct merge *merge)
{
    if (!merge->anchors)
        merge->anchors = NEW(struct anchors);
    return merge->anchors;
}

void merge_aim_at(struct merge *merge, const struct outlines *outlines, const char *path)
{
    anchors_offer(anchors_of(merge), outlines, path);
}

static struct error *add_aligned(struct merge *merge, const struct profile *profile, const struct outlines *outlines,
                                 const char *path, double weight)
{
    CLEANUP(mark_index_deinit) struct mark_index marks = {0};
    CLEANUP(outlines_deinit) struct outlines marked = {0};
    if (!outlines) {
        warnings_add(merge->warnings, error_context(mark_index_read(&marks, profile), "cannot align %s", path));
        outlines_add_marks(&marked, &marks);
        outlines_add_counted_lines(&marked, profile);
    }
    CLEANUP(addition_deinit)
    struct addition addition = {.merge = merge, .profile = profile, .path = path, .weight = weight};
    moves_init(&addition.moves, anchors_of(merge), outlines ? outlines : &marked, path);
    if (merge->keeps_names)
        addition.moves.earlier = 0;
    merge->inputs++;
    if (addition.moves.outlines->list.count)
        replace_idle_functions(&addition);
    add_functions(&addition);
    if (addition.conflicts.count && merge->inputs_with_conflicts++ < MOST_INPUTS_NAMED)
        warnings_add(merge->warnings, describe_conflicts(&addition));
    if (addition.overflowed)
        return error_detail(error_new("a count passes 64 bits when %s is added", path), "Use smaller weights.");
    return NULL;
}

struct error *merge_add(struct merge *merge, const struct profile *profile, const struct outlines *outlines,
                        const char *path, double weight)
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
    /* An input that does not know its program may be of any. */
    merge->lacks_program |= !profile->program_marks.count;
    program_marks_join(&merge->sum, profile);
    return add_aligned(merge, profile, outlines, path, weight);
}

void merge_finish(struct merge *merge)
{
    shortfall_make_up(&merge->shortfall, &merge->sum);
    if (merge->anchors && source_marks_suit(&merge->sum))
        anchors_put_marks(merge->anchors, &merge->sum.source_marks);
    if (merge->lacks_program)
        merge->sum.program_marks.count = 0;
    if (merge->inputs_with_conflicts > MOST_INPUTS_NAMED)
        warnings_add(merge->warnings, error_new("left out functions of %s more build%s too",
                                                COUNTED(merge->inputs_with_conflicts - MOST_INPUTS_NAMED)));
}

void merge_deinit(struct merge *merge)
{
    forget_names(merge);
    profile_deinit(&merge->sum);
}
