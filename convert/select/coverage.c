#include "convert/select/coverage.h"

#include "base/file.h"
#include "base/text.h"
#include "convert/flow/stubs.h"
#include "convert/select/ranking.h"

#include <string.h>

enum {
    MOST_NAMED = 3
};

enum gap_kind {
    GAP_KERNEL,
    GAP_NO_FILE,
    GAP_SYSTEM_LIBRARY,
    GAP_OTHER_BINARY,
    GAP_NO_DEBUG_INFO,
    GAP_NO_SYMBOL,
    GAP_UNUSABLE,
    GAP_OTHER_KIND,
    GAP_NO_PROBES,
    GAP_OUTSIDE_CODE,
    GAP_OFF_BOUNDARY,
    GAP_IMPOSSIBLE,
    GAP_KIND_COUNT,
};

static const char *const reasons[GAP_KIND_COUNT] = {
    [GAP_KERNEL] = "are in the kernel",
    [GAP_NO_FILE] = "are in code without a file",
    [GAP_SYSTEM_LIBRARY] = "are in system libraries",
    [GAP_OTHER_BINARY] = "are in other programs or binaries",
    [GAP_NO_DEBUG_INFO] = "are in code without debug info",
    [GAP_NO_SYMBOL] = "are in stubs and code without symbols",
    [GAP_UNUSABLE] = "are in files that are gone or have changed",
    [GAP_OTHER_KIND] = "are in binaries that need another kind of profile",
    [GAP_NO_PROBES] = "are in code built without pseudo probes",
    [GAP_OUTSIDE_CODE] = "are outside the binary's code",
    [GAP_OFF_BOUNDARY] = "do not fall on an instruction",
    [GAP_IMPOSSIBLE] = "pass over a jump, a call or a return",
};

struct culprit {
    uint64_t hash, unused_key, amount;
    const char *name;
};

struct gap_sum {
    uint64_t amount;
    MAP(struct culprit) culprits;
};

/* Each build has its own copy of a name. */
static struct culprit *culprit_named(struct gap_sum *gap, const char *name)
{
    struct culprit *culprit = MAP_PUT(&gap->culprits, hash_bytes(name, strlen(name)), 0);
    culprit->name = name;
    return culprit;
}

static void add_to_gap(struct gap_sum *gap, const char *name, uint64_t amount)
{
    gap->amount = add_saturating(gap->amount, amount);
    if (name && amount)
        culprit_named(gap, name)->amount += amount;
}

struct covered_program {
    uint64_t program, unused_key;
};
typedef key_set covered_programs;

static covered_programs find_covered_programs(const struct counts *counts, const struct selection *selection)
{
    covered_programs programs = {0};
    VECTOR_EACH(tally, &counts->tallies)
        if (selection_covers(selection, *tally))
            MAP_PUT(&programs, (uintptr_t)(*tally)->program, 0);
    return programs;
}

static enum gap_kind gap_of(const struct selection *selection, const struct module *module)
{
    const struct omitted_module *omitted = MAP_FIND(&selection->omitted, (uintptr_t)module, 0);
    if (omitted && omitted->why == OMIT_OTHER_KIND)
        return GAP_OTHER_KIND;
    if (omitted)
        return omitted->why == OMIT_NO_DEBUG_INFO ? GAP_NO_DEBUG_INFO : GAP_UNUSABLE;
    if (module->kind != MODULE_FILE)
        return module->kind == MODULE_KERNEL ? GAP_KERNEL : GAP_NO_FILE;
    return module_is_system_library(module) ? GAP_SYSTEM_LIBRARY : GAP_OTHER_BINARY;
}

/* Returns the amount that was mapped. */
static uint64_t add_subject(struct gap_sum *gaps, const struct subject *subject)
{
    add_to_gap(&gaps[GAP_OUTSIDE_CODE], NULL, subject->hot.fit.outside_code);
    add_to_gap(&gaps[GAP_OFF_BOUNDARY], NULL, subject->hot.fit.off_boundary);
    add_to_gap(&gaps[GAP_IMPOSSIBLE], NULL, subject->hot.fit.impossible);
    uint64_t mapped = 0;
    bool by_symbols = binary_goes_by_symbols(subject->binary);
    VECTOR_EACH(graph, &subject->hot.graphs) {
        if (graph->lacks_probes)
            add_to_gap(&gaps[GAP_NO_PROBES], graph->name, graph->amount);
        else if (graph->source || (by_symbols && graph->name))
            mapped = add_saturating(mapped, graph->amount);
        else if (by_symbols || (graph->name && graph_is_stub(subject->binary, graph)))
            add_to_gap(&gaps[GAP_NO_SYMBOL], NULL, graph->amount);
        else
            add_to_gap(&gaps[GAP_NO_DEBUG_INFO], graph->name ? graph->name : "unnamed code", graph->amount);
    }
    return mapped;
}

static void spend_subject(struct selection *selection, const struct subject *subject,
                          const struct conversion *conversion)
{
    struct interner *names = &selection->spent_names;
    struct gap_sum gaps[GAP_KIND_COUNT] = {0};
    add_to_count(&selection->spent_amount, add_subject(gaps, subject));
    for (enum gap_kind kind = 0; kind < GAP_KIND_COUNT; kind++) {
        VECTOR_EACH(culprit, &gaps[kind].culprits) {
            const char *name = interner_string(names, culprit->name);
            add_to_count(&MAP_PUT(&selection->spent_gaps, kind, (uintptr_t)name)->amount, culprit->amount);
            gaps[kind].amount -= MIN_OF(gaps[kind].amount, culprit->amount);
        }
        add_to_count(&MAP_PUT(&selection->spent_gaps, kind, 0)->amount, gaps[kind].amount);
        MAP_DEINIT(&gaps[kind].culprits);
    }
    CLEANUP(buffer_deinit) struct buffer description = {0};
    binary_source_describe(&conversion->options.source, subject->binary, &description);
    struct spent_subject spent = {.program = subject->program,
                                  .path = interner_string(names, binary_path(subject->binary)),
                                  .description = interner_string(names, buffer_as_string(&description)),
                                  .context_losses = subject->context_losses};
    VECTOR_APPEND(&spent.modules, &subject->modules);
    VECTOR_PUSH(&selection->spent, spent);
}

void coverage_spend(struct selection *selection, struct selection *other, const struct conversion *conversion)
{
    VECTOR_EACH(subject, &other->subjects)
        spend_subject(selection, *subject, conversion);
    VECTOR_EACH(omitted, &other->omitted) {
        if (MAP_FIND(&selection->omitted, omitted->module, 0))
            continue;
        *MAP_PUT(&selection->omitted, omitted->module, 0) = *omitted;
        omitted->symbols = (hot_symbols){0};
    }
}

static int larger_culprit_first(const void *left, const void *right)
{
    const struct culprit *a = left, *b = right;
    return a->amount != b->amount ? compare_u64(b->amount, a->amount) : strcmp(a->name, b->name);
}

static char *describe_gap(enum gap_kind kind, struct gap_sum *gap, double share_of_one)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_text(&text, reasons[kind]);
    VECTOR_SORT(&gap->culprits, larger_culprit_first);
    for (size_t i = 0; i < MIN_OF(gap->culprits.count, MOST_NAMED); i++) {
        const struct culprit *culprit = &gap->culprits.items[i];
        buffer_format(&text, "%s %s", i ? "," : ":", culprit->name);
        if (gap->culprits.count > 1)
            buffer_format(&text, " (%s)", text_of_share((double)culprit->amount * share_of_one).text);
    }
    if (gap->culprits.count > MOST_NAMED)
        buffer_format(&text, " and %zu more", gap->culprits.count - MOST_NAMED);
    return string_copy(buffer_as_string(&text));
}

/* Returns the share, in the coverage's unit, that was dropped before it reached a tally. */
static double add_early_drops(struct coverage *coverage, const struct conversion *conversion)
{
    double dropped = 0;
    for (enum drop_reason reason = 0; reason < DROP_REASON_COUNT; reason++) {
        struct drop_description drop = counts_describe_drop(conversion->counts, reason);
        double share = share_of(drop.count, drop.out_of);
        if (drop.count)
            VECTOR_PUSH(&coverage->gaps, (struct coverage_gap){share, drop.unit, string_copy(drop.reason)});
        if (strcmp(drop.unit, conversion->scale.from_stacks ? "ranges" : "samples") == 0)
            dropped += share;
    }
    return dropped;
}

static int larger_gap_first(const void *left, const void *right)
{
    const struct coverage_gap *a = left, *b = right;
    return a->share != b->share ? (a->share < b->share ? 1 : -1) : strcmp(a->reason, b->reason);
}

void coverage_measure(struct coverage *coverage, const struct conversion *conversion, const struct selection *selection)
{
    coverage->unit = scale_unit(&conversion->scale);
    struct gap_sum gaps[GAP_KIND_COUNT] = {0};
    uint64_t total = 0, mapped = 0;
    AUTO_MAP covered_programs programs = find_covered_programs(conversion->counts, selection);
    VECTOR_EACH(item, &conversion->counts->tallies) {
        const struct tally *tally = *item;
        if (selection->is_one_of_many && !MAP_FIND(&programs, (uintptr_t)tally->program, 0))
            continue;
        uint64_t amount = scale_amount(&conversion->scale, tally);
        total = add_saturating(total, amount);
        if (selection_covers(selection, tally))
            continue;
        enum gap_kind kind = gap_of(selection, tally->module);
        const char *name = module_name(tally->module);
        bool by_file = kind != GAP_KERNEL && kind != GAP_NO_DEBUG_INFO;
        add_to_gap(&gaps[kind], !by_file ? NULL : kind == GAP_NO_FILE ? name : path_base_name(name), amount);
    }
    VECTOR_EACH(omitted, &selection->omitted)
        VECTOR_EACH(symbol, &omitted->symbols)
            culprit_named(&gaps[GAP_NO_DEBUG_INFO], symbol->name)->amount += symbol->amount;
    VECTOR_EACH(subject, &selection->subjects)
        mapped = add_saturating(mapped, add_subject(gaps, *subject));
    add_to_count(&mapped, selection->spent_amount);
    VECTOR_EACH(gap, &selection->spent_gaps)
        add_to_gap(&gaps[gap->kind], (const char *)gap->culprit, gap->amount);

    double kept = 1 - add_early_drops(coverage, conversion);
    coverage->mapped = kept * share_of(mapped, total);
    for (enum gap_kind kind = 0; kind < GAP_KIND_COUNT; kind++) {
        if (gaps[kind].amount)
            VECTOR_PUSH(&coverage->gaps,
                        (struct coverage_gap){kept * share_of(gaps[kind].amount, total), coverage->unit,
                                              describe_gap(kind, &gaps[kind], kept * share_of(1, total))});
        MAP_DEINIT(&gaps[kind].culprits);
    }
    VECTOR_SORT(&coverage->gaps, larger_gap_first);
}

void coverage_deinit(struct coverage *coverage)
{
    VECTOR_EACH(gap, &coverage->gaps)
        free(gap->reason);
    VECTOR_DEINIT(&coverage->gaps);
}
