#include "views/diff/sides.h"

#include "convert/conversion.h"
#include "convert/gcc/gcc_profile.h"
#include "convert/gcc/gcc_repeats.h"
#include "counts/series_noun.h"

#include <math.h>
#include <string.h>

/* For a profile that does not say how many samples made it. These suit deep branch stacks, the kind with the fewest. */
static const double COUNTS_PER_STACK = 2000, LINES_PER_STACK = 10;

/*
 * Waits are measured, not sampled, but may go otherwise in the next run. Their lengths are taken to be exponential,
 * which doubles the variance. A long one counts as often as a profiler of wall time would see it at 100 Hz.
 */
static const double LONGEST_SAMPLED_WAIT = 1e7;

/* No sampler sees each of many stacks this often, or counts in such steps: the numbers are then periods. */
enum {
    MANY_STACKS = 20,
    LEAST_PERIOD = 10000,
    LEAST_PERIODS = 100,
};

struct diff_input {
    struct diff_run *run;
    struct view_inputs *view;
    bool has_profile; /* a recording is converted when the other side is a profile */
    const struct series *shown;
    double share_with_lines;
    struct interner functions; /* all in its stacks */
};

static bool is_wait(const struct named_stack *stack)
{
    return stack->series && stack->series->event.is_off_cpu;
}

static void survey_stacks(struct diff_input *input)
{
    const struct stack_table *table = &input->view->stacks;
    double total = 0, with_lines = 0;
    VECTOR_EACH(stack, &table->stacks) {
        if (!stack->depth)
            continue;
        if (!input->shown || !is_wait(stack))
            input->shown = stack->series;
        total += (double)stack->weight;
        with_lines += stack_table_frame(table, stack, stack->depth - 1)->line ? (double)stack->weight : 0;
    }
    input->share_with_lines = total > 0 ? with_lines / total : 0;
    VECTOR_EACH(frame, &table->frames.entries)
        interner_string(&input->functions, ((const struct named_frame *)frame->bytes)->function);
}

static void survey(struct diff_input *input)
{
    input->run->kind = "profile";
    input->has_profile = input->view->is_profile;
    if (input->has_profile)
        return;
    survey_stacks(input);
    const struct counts *counts = &input->view->counts;
    input->run->noun =
        input->shown && input->view->weighing.request.time == TIME_CPU ? series_noun(input->shown) : NULL;
    input->run->kind = counts->series.count ? "recording" : "folded";
    enum sample_source source = SOURCE_TIMER;
    VECTOR_EACH(series, &counts->series)
        source = MAX_OF(source, (*series)->event.source);
    input->run->source = counts->series.count ? sample_source_name(source) : NULL;
    VECTOR_EACH(fingerprint, &counts->fingerprints)
        usage_add(&input->run->usage, &fingerprint->usage);
    /* The span of the samples knows nothing of a filter. */
    uint64_t span = counts->filtered_out ? 0 : counts->duration;
    input->run->duration = input->run->usage.duration ? input->run->usage.duration : span;
}

static bool uses_binary(const struct diff_input *input, const char *path)
{
    VECTOR_EACH(file, &input->view->files.found)
        if (file->is_named && strcmp(binary_path(file->binary), path) == 0)
            return true;
    return false;
}

static struct error *convert_recording(struct diff_input *input, string_list named, const struct profile *like)
{
    struct view_inputs *view = input->view;
    CLEANUP(conversion_deinit) struct conversion conversion = {0};
    CLEANUP(selection_deinit) struct selection selection = {0};
    struct conversion_options options = view->conversion.options;
    options.events = view->weighing.request.events;
    options.raw_counts |= consumer_is_gcc(like->consumer) && !gcc_profile_is_corrected(like);
    TRY(conversion_init(&conversion, &view->counts, &options, &view->warnings));
    AUTO_VECTOR string_list binaries = {0};
    VECTOR_EACH(path, &named)
        if (uses_binary(input, *path))
            VECTOR_PUSH(&binaries, *path);
    TRY(conversion_select(&conversion, binaries, &selection));
    input->has_profile = true;
    if (conversion.scale.from_stacks)
        input->run->noun =
            conversion.scale.samples_by_source[SOURCE_SOFTWARE] == conversion.scale.samples ? "trace" : NULL;
    return conversion_run(&conversion, &selection, like->consumer, &input->view->profile);
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* What one sample weighs in folded text. A rare stack was seen about once. */
static uint64_t folded_period(const struct stack_table *table, double total)
{
    CLEANUP(u64_vector_deinit) u64_vector weights = {0};
    uint64_t divisor = 0;
    VECTOR_EACH(stack, &table->stacks) {
        divisor = common_divisor(stack->weight, divisor);
        VECTOR_PUSH(&weights, stack->weight);
    }
    VECTOR_SORT_BY_KEY(&weights);
    uint64_t period = weights.count >= MANY_STACKS ? weights.items[weights.count / 10] : divisor;
    return period >= LEAST_PERIOD && total / (double)period >= (double)LEAST_PERIODS ? period : 1;
}

static bool knows(const struct diff_input *input, const char *function)
{
    return interner_find(&input->functions, function, strlen(function)) != SIZE_MAX;
}

/* A side without lines may know an inlined function only as part of its caller. */
static bool is_part_of_caller(const struct comparison *comparison, const struct named_frame *frame,
                              const struct diff_input *other)
{
    return !comparison->by_lines && frame->is_inlined && !knows(other, frame->function);
}

static void add_totals(struct comparison *comparison, enum side side, const struct diff_input *input,
                       const struct diff_input *other)
{
    const struct stack_table *table = &input->view->stacks;
    struct interner *names = &comparison->names;
    AUTO_VECTOR string_list by_frame = {0};
    VECTOR_EACH(entry, &table->frames.entries)
        VECTOR_PUSH(&by_frame, interner_string(names, ((const struct named_frame *)entry->bytes)->function));
    uint64_t number = 0;
    VECTOR_EACH(stack, &table->stacks) {
        double weight = stack->depth && stack->samples ? (double)stack->weight : 0;
        number++;
        /* Folded text has a frame for each of these two. */
        if (stack->is_broken)
            comparison_add_total(comparison, side, interner_string(names, BROKEN_STACK_NAME), number, weight);
        if (!other->shown && knows(other, stack->process_name))
            comparison_add_total(comparison, side, interner_string(names, stack->process_name), number, weight);
        for (size_t level = 0; level < stack->depth; level++)
            if (!level || !is_part_of_caller(comparison, stack_table_frame(table, stack, level), other))
                comparison_add_total(comparison, side, by_frame.items[table->frame_numbers.items[stack->first + level]],
                                     number, weight);
    }
}

/* By the names of functions that were called, so that it fits another build. */
static uint32_t hash_of_stack(const struct stack_table *table, const struct named_stack *stack)
{
    uint64_t hash = 0;
    for (size_t level = 0; level < stack->depth; level++) {
        const struct named_frame *frame = stack_table_frame(table, stack, level);
        if (!frame->is_inlined)
            hash = hash_pair(hash, hash_bytes(frame->function, strlen(frame->function)));
    }
    return (uint32_t)hash;
}

static void add_stacks(struct comparison *comparison, enum side side, const struct diff_input *input,
                       const struct diff_input *other)
{
    const struct stack_table *table = &input->view->stacks;
    double squares = 0;
    VECTOR_EACH(stack, &table->stacks) {
        if (!stack->depth || !stack->samples)
            continue;
        size_t level = stack->depth - 1;
        const struct named_frame *frame = stack_table_frame(table, stack, level);
        while (level && is_part_of_caller(comparison, frame, other))
            frame = stack_table_frame(table, stack, --level);
        uint32_t line = comparison->by_stacks && is_wait(stack) ? hash_of_stack(table, stack)
                        : comparison->by_lines                  ? frame->line - frame->declaration_line
                                                                : 0;
        comparison_add(comparison, side, frame->function, line, (double)stack->weight);
        double each = (double)stack->weight / (double)stack->samples;
        squares += (double)stack->weight * (is_wait(stack) ? fmin(2 * each, LONGEST_SAMPLED_WAIT) : each);
    }
    /* Samples of unequal weight tell as much as fewer equal ones. */
    struct comparison_side *sums = &comparison->sides[side];
    uint64_t period = input->shown ? 1 : folded_period(table, sums->total);
    sums->samples = squares > 0 ? sums->total * sums->total / squares / (double)period : 0;
    input->run->samples_are_guessed = period > 1;
    const struct weighing *weighing = &input->view->weighing;
    if (comparison->time_kind != TIME_CPU)
        sums->time = sums->total;
    else if (!weighing->request.has_folded)
        sums->time = (double)weighing_cpu_time(weighing, (uint64_t)fmin(sums->total, 0x1p63));
    if (comparison->has_totals)
        add_totals(comparison, side, input, other);
}

static void count_profile_samples(struct comparison_side *sums, const struct diff_input *input)
{
    struct profile_facts facts = input->view->profile.facts;
    double scale = gcc_profile_is_corrected(&input->view->profile) ? GCC_COUNT_SCALE : 1;
    sums->samples = facts.samples ? (double)facts.samples : fmax(sums->total / scale / COUNTS_PER_STACK, 1);
    sums->lines_per_sample = facts.samples && !facts.from_stacks ? 1 : LINES_PER_STACK;
    input->run->samples_are_guessed = !facts.samples;
}

static struct error *add_side(struct comparison *comparison, enum side side, struct diff_input *input,
                              const struct diff_input *other)
{
    struct comparison_side *sums = &comparison->sides[side];
    gcc_drop_repeats(&input->view->profile);
    if (input->has_profile)
        comparison_add_profile(comparison, side, &input->view->profile,
                               other->view->profile.has_md5_names && !input->view->profile.has_md5_names);
    else
        add_stacks(comparison, side, input, other);
    if (sums->total <= 0)
        return error_detail(error_new("%s holds no samples to compare", input->run->path),
                            "Give the program a few seconds of real work.");
    if (input->has_profile)
        count_profile_samples(sums, input);
    bool has_branches = input->shown && other->shown && comparison->time_kind == TIME_CPU;
    return has_branches ? comparison_add_branches(comparison, side, &input->view->files) : NULL;
}

static void warn_if_unequal(struct warnings *warnings, const char *what, const char *a, const char *b)
{
    if (a && b && strcmp(a, b) != 0)
        warnings_add(warnings, error_detail(error_new("%s differ: %s in A, and %s in B", what, a, b),
                                            "That alone can move the numbers."));
}

static void warn_of_differences(const struct diff_input *a, const struct diff_input *b, struct warnings *warnings)
{
    bool both_ran = !(a->shown && a->shown->event.is_off_cpu) && !(b->shown && b->shown->event.is_off_cpu);
    if (both_ran)
        warn_if_unequal(warnings, "the sources", a->run->source, b->run->source);
    if (both_ran && a->shown && b->shown && a->run->source == b->run->source)
        warn_if_unequal(warnings, "the events", a->shown->event.name, b->shown->event.name);
    if (a->has_profile != b->has_profile)
        warnings_add(
            warnings,
            error_new(
                "a profile counts how often code ran, and folded text how long: they are only roughly comparable"));
    struct gcc_mix mix = {0};
    if (a->view->is_profile && b->view->is_profile) {
        gcc_mix_add(&mix, &a->view->profile, a->run->path, warnings);
        gcc_mix_add(&mix, &b->view->profile, b->run->path, warnings);
    }
    /* No one machine stands for a fleet. */
    if (a->view->counts.fingerprints.count != 1 || b->view->counts.fingerprints.count != 1)
        return;
    const struct fingerprint *in_a = a->view->counts.fingerprints.items, *in_b = b->view->counts.fingerprints.items;
    warn_if_unequal(warnings, "the machines' architectures", in_a->architecture, in_b->architecture);
    warn_if_unequal(warnings, "the machines' CPUs", in_a->cpu, in_b->cpu);
    warn_if_unequal(warnings, "the machines' kernels", in_a->kernel, in_b->kernel);
    warn_if_unequal(warnings, "the machines", in_a->host, in_b->host);
}

static bool have_comparable_lines(const struct diff_input *a, const struct diff_input *b)
{
    if (a->has_profile || b->has_profile)
        return a->has_profile == b->has_profile &&
               (a->view->profile.kind == PROFILE_PROBES) == (b->view->profile.kind == PROFILE_PROBES);
    return fmin(a->share_with_lines, b->share_with_lines) > fmax(a->share_with_lines, b->share_with_lines) / 2;
}

static struct error *add_both(struct comparison *comparison, struct diff_input *inputs, string_list binaries)
{
    VECTOR_EACH(path, &binaries)
        if (!uses_binary(&inputs[SIDE_A], *path) && !uses_binary(&inputs[SIDE_B], *path))
            return error_detail(error_new("%s is not a binary that A or B recorded", *path),
                                "Pass a recorded build with --binary.");
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++) {
        if (inputs[side].view->is_profile && comparison->time_kind != TIME_CPU)
            return error_detail(error_new("%s is a profile, which has no time off the CPU", inputs[side].run->path),
                                "Compare two recordings that were made with --off-cpu, or leave out --time.");
        comparison->sides[side].lines_per_sample = 1;
        comparison->sides[side].work = inputs[side].run->work > 0 ? inputs[side].run->work : 1;
        if (inputs[side].shown && inputs[!side].view->is_profile)
            TRY(convert_recording(&inputs[side], binaries, &inputs[!side].view->profile));
    }
    comparison->by_lines = have_comparable_lines(&inputs[SIDE_A], &inputs[SIDE_B]);
    comparison->has_totals =
        stack_table_has_callers(&inputs[SIDE_A].view->stacks) && stack_table_has_callers(&inputs[SIDE_B].view->stacks);
    comparison->by_stacks = comparison->has_totals && comparison->time_kind != TIME_CPU;
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++)
        TRY(add_side(comparison, side, &inputs[side], &inputs[!side]));
    /* Each source has its own bias in where stacks fall. */
    if (comparison->time_kind == TIME_CPU && inputs[SIDE_A].shown && inputs[SIDE_B].shown &&
        inputs[SIDE_A].run->source == inputs[SIDE_B].run->source)
        comparison_test_paths(comparison, &inputs[SIDE_A].view->counts, &inputs[SIDE_B].view->counts);
    return NULL;
}

struct error *comparison_add_sides(struct comparison *comparison, struct view_inputs *views, struct diff_run *runs,
                                   string_list binaries, struct warnings *warnings)
{
    struct diff_input inputs[SIDE_COUNT];
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++) {
        inputs[side] = (struct diff_input){.run = &runs[side], .view = &views[side]};
        stack_table_join_nameless(&views[side].stacks, &views[side].counts, &views[!side].counts);
        survey(&inputs[side]);
    }
    struct error *error = add_both(comparison, inputs, binaries);
    if (!error)
        warn_of_differences(&inputs[SIDE_A], &inputs[SIDE_B], warnings);
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++)
        interner_deinit(&inputs[side].functions);
    return error;
}

void comparison_warn_of_limits(const struct comparison *comparison, const struct diff_run *runs,
                               struct warnings *warnings)
{
    if (runs[SIDE_A].samples_are_guessed || runs[SIDE_B].samples_are_guessed)
        warnings_add(
            warnings,
            error_detail(
                error_new("the noise floor rests on a guess, since an input does not say how many samples made it"),
                "Give --samples A,B, or compare the recordings."));
    if (comparison->verdict == VERDICT_TOO_FEW_SAMPLES)
        warnings_add(warnings,
                     error_detail(error_new("there are too few samples to tell any but gross differences"),
                                  comparison->time_kind == TIME_CPU ? "Record for longer, or with --source timer."
                                                                    : "Record for longer."));
    if (runs->work > 0 && !comparison_has_times(comparison) &&
        !(runs[SIDE_A].usage.measured & runs[SIDE_B].usage.measured))
        warnings_add(
            warnings,
            error_detail(
                error_new("--work has no effect, since the inputs have neither CPU time nor counters in common"),
                "Compare two recordings that hotfeed made."));
}
