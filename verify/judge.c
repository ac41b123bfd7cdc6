#include "verify/judge.h"

#include "base/text.h"
#include "convert/conversion.h"
#include "load/load.h"
#include "verify/truth.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

/*
 * Beyond these a source is clearly wrong, and not just noisy.
 *
 * Hardware: stacks drawn from the exact path are off by 1%. The worst sound CPU, which counts only conditional branches
 * and keeps 8, would be off by 13%, 2.3 times and 17%. An interrupt can break a range.
 * Software: traces are long and exact, so they are off by less than 1%, and none may be impossible.
 * Timer: a loaded AMD EPYC is off by up to 7%, 3 times and 8%, but counts are inferred from time, which differs from
 * CPU to CPU. Samples that ignore time are off by 50%.
 */
static const double limits[][MEASURE_COUNT] = {
    [SOURCE_HARDWARE] = {0.20, 3, 0.20, 0.05},
    [SOURCE_SOFTWARE] = {0.05, 1.5, 0.05, 0.01},
    [SOURCE_TIMER] = {0.20, 8, 0.20, 0.01},
};

/* One count of the profile, beside what it should be in proportion to. */
struct pair {
    double measured, exact;
};

typedef VECTOR(struct pair) pairs;

static void turn_into_shares(pairs *list)
{
    struct pair sum = {0};
    VECTOR_EACH(pair, list)
        sum = (struct pair){sum.measured + pair->measured, sum.exact + pair->exact};
    VECTOR_EACH(pair, list)
        *pair = (struct pair){pair->measured / fmax(sum.measured, 1), pair->exact / sum.exact};
}

static double misplaced_share(const pairs *shares)
{
    double overlap = 0;
    VECTOR_EACH(pair, shares)
        overlap += fmin(pair->measured, pair->exact);
    return fmax(1 - overlap, 0);
}

static double count_of_line(const struct profile *profile, const struct true_line *wanted)
{
    const struct function_profile *function = profile_find(profile, wanted->function);
    uint64_t most = 0;
    for (size_t i = 0; function && i < function->lines.count; i++)
        if (function->lines.items[i].at.offset == wanted->offset)
            most = MAX_OF(most, function->lines.items[i].count);
    return (double)most;
}

static void compare_lines(const struct profile *profile, const true_lines *truth, struct judgement *judgement)
{
    AUTO_VECTOR pairs lines = {0};
    VECTOR_EACH(line, truth)
        VECTOR_PUSH(&lines, (struct pair){count_of_line(profile, line), (double)line->count});
    turn_into_shares(&lines);
    judgement->errors[MEASURE_LINES] = misplaced_share(&lines);
    for (size_t i = 0; i < lines.count; i++) {
        double ratio = lines.items[i].measured / lines.items[i].exact;
        double factor = ratio > 0 ? fmax(ratio, 1 / ratio) : HUGE_VAL;
        if (factor <= judgement->errors[MEASURE_WORST_LINE])
            continue;
        judgement->errors[MEASURE_WORST_LINE] = factor;
        snprintf(judgement->worst_line, sizeof judgement->worst_line, "%s+%" PRIu32, truth->items[i].function,
                 truth->items[i].offset);
    }
}

static double calls_from(const struct function_profile *function, const char *callee)
{
    double calls = 0;
    VECTOR_EACH(line, &function->lines)
        VECTOR_EACH(target, &line->targets)
            calls += strcmp(target->name, callee) == 0 ? (double)target->count : 0;
    VECTOR_EACH(inlined, &function->inlined)
        calls += calls_from(inlined->callee, callee);
    return calls;
}

static double count_of_calls(const struct profile *profile, const char *callee)
{
    double calls = 0;
    VECTOR_EACH(function, &profile->functions)
        calls += calls_from(*function, callee);
    return calls;
}

static void compare_calls(const struct profile *profile, const true_lines *truth, struct judgement *judgement)
{
    AUTO_VECTOR pairs calls = {0};
    VECTOR_EACH(line, truth)
        if (line->counts_calls)
            VECTOR_PUSH(&calls, (struct pair){count_of_calls(profile, line->function), (double)line->count});
    turn_into_shares(&calls);
    judgement->errors[MEASURE_CALLS] = misplaced_share(&calls);
}

/* Conversion leaves out what cannot have run, so stacks that are partly wrong can still give a good profile. */
static double unfit_share(const struct conversion *conversion, const struct code_fit *fit)
{
    const uint64_t *dropped = conversion->counts->dropped;
    uint64_t unfit = fit->off_boundary + fit->impossible;
    double in_code = share_of(unfit, unfit + fit->counted);
    double before = share_of(dropped[DROP_UNMAPPED_RANGE] + dropped[DROP_SPLIT_RANGE] + dropped[DROP_BACKWARD_RANGE] +
                                 dropped[DROP_OVERSIZED_RANGE],
                             conversion->counts->ranges);
    return before + (1 - before) * in_code;
}

static struct error *compare(const struct conversion *conversion, const char *workload, struct judgement *judgement)
{
    CLEANUP(selection_deinit) struct selection selection = {0};
    CLEANUP(profile_deinit) struct profile profile = {0};
    TRY(conversion_select(conversion, (string_list){&workload, 1, 1}, &selection));
    judgement->errors[MEASURE_UNFIT] = unfit_share(conversion, &selection.subjects.items[0]->hot.fit);
    TRY(conversion_run(conversion, &selection, CONSUMER_LLVM, &profile));
    AUTO_VECTOR true_lines truth = truth_count();
    compare_lines(&profile, &truth, judgement);
    compare_calls(&profile, &truth, judgement);
    return NULL;
}

static struct error *count_samples(const struct counts *counts, enum sample_source source, struct judgement *judgement)
{
    VECTOR_EACH(series, &counts->series) {
        if ((*series)->event.source != source)
            continue;
        judgement->samples += series_own_samples(*series);
        judgement->branch_entries += (*series)->branch_entries;
    }
    if (judgement->samples < JUDGE_LEAST_SAMPLES)
        return error_new("the %s source gave %s sample%s, and the check needs %d", sample_source_name(source),
                         COUNTED(judgement->samples), JUDGE_LEAST_SAMPLES);
    return NULL;
}

struct error *judge_recording(const char *recording, const char *workload, enum sample_source source,
                              struct judgement *judgement, struct warnings *warnings)
{
    *judgement = (struct judgement){.limits = limits[source]};
    struct conversion_options options = {0};
    struct load_request request = {.counts = conversion_request(&options), .strict = true};
    request.counts.search.binaries = (string_list){&workload, 1, 1};
    CLEANUP(counts_deinit) struct counts counts = {0};
    TRY(load_inputs((string_list){&recording, 1, 1}, &request, &(struct load_result){.counts = &counts}, warnings));
    TRY(count_samples(&counts, source, judgement));
    CLEANUP(conversion_deinit) struct conversion conversion = {0};
    TRY(conversion_init(&conversion, &counts, &options, warnings));
    /* Else the samples' addresses would stand in for them, and might pass. */
    if (source != SOURCE_TIMER && !conversion.scale.from_stacks)
        return error_new("the branch stacks are empty, or hold no range of code");
    return compare(&conversion, workload, judgement);
}

bool judgement_exceeds(const struct judgement *judgement, enum measure measure)
{
    return judgement->errors[measure] > judgement->limits[measure];
}

bool judgement_holds(const struct judgement *judgement)
{
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++)
        if (judgement_exceeds(judgement, measure))
            return false;
    return true;
}
