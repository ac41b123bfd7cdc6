#include "views/diff/comparison.h"

#include "base/md5.h"
#include "binary/demangle.h"
#include "profile/homes.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* However long they are, two runs differ: caches, neighbours and clock speed move a share by about this part of it. */
static const double LINE_DRIFT = 0.10, FUNCTION_DRIFT = 0.06;
/* The chance that a list of what moved has any entry by accident. */
static const double FALSE_ALARMS = 0.005;
static const double LEAST_RATIO_CHANGE = 0.02, LEAST_STACKS = 5;
/* Runs differ once this much of their time, or of their branches' outcomes, has surely moved. */
static const double NOTABLE_SHIFT = 0.05;
/* Runs are called alike only if a move of this much would have been found. */
static const double COARSEST_RESOLUTION = 0.4;
static const double MEAN_OF_HALF_NORMAL = 0.7979, PASSED_19_IN_20 = 1.645;

void comparison_add(struct comparison *comparison, enum side side, const char *function, uint32_t line, double weight)
{
    if (weight <= 0)
        return;
    uintptr_t name = (uintptr_t)interner_string(&comparison->names, function);
    MAP_PUT(&comparison->lines, name, line)->weight[side] += weight;
    MAP_PUT(&comparison->functions, name, 0)->weight[side] += weight;
    comparison->sides[side].total += weight;
}

void comparison_add_total(struct comparison *comparison, enum side side, const char *function, uint64_t stack,
                          double weight)
{
    struct compared_code *total = MAP_PUT(&comparison->totals, (uintptr_t)function, 0);
    uint64_t mark = stack * SIDE_COUNT + side;
    total->weight[side] += total->last_stack == mark ? 0 : weight;
    total->last_stack = mark;
}

static void add_function(struct comparison *comparison, enum side side, const struct function_profile *function,
                         bool hashes_names)
{
    /* Which of two namesakes keeps the name can differ between runs. */
    AUTO_FREE char *symbol = home_remove(function->name);
    AUTO_FREE char *name =
        hashes_names ? string_format("%" PRIu64, md5_low_64(symbol, strlen(symbol))) : demangle(symbol);
    VECTOR_EACH(line, &function->lines)
        comparison_add(comparison, side, name, comparison->by_lines ? line->at.offset : 0, (double)line->count);
    VECTOR_EACH(call, &function->inlined)
        add_function(comparison, side, call->callee, hashes_names);
}

void comparison_add_profile(struct comparison *comparison, enum side side, const struct profile *profile,
                            bool hashes_names)
{
    VECTOR_EACH(function, &profile->functions)
        add_function(comparison, side, *function, hashes_names);
}

static double share_on(const struct comparison *comparison, const struct compared_code *code, enum side side)
{
    return code->weight[side] / comparison->sides[side].total;
}

/* The mean of |X - mq| for X ~ Binomial(m, q), by de Moivre's formula. Most lines have too few samples for a bell
 * curve. */
static double binomial_deviation(double m, double q)
{
    if (m < 1)
        return 2 * q * (1 - q) * m;
    m = round(m);
    double k = floor(m * q) + 1;
    if (m * q * (1 - q) > 100 || k > m)
        return MEAN_OF_HALF_NORMAL * sqrt(m * q * (1 - q));
    return 2 * k * exp(lgamma(m + 1) - lgamma(k + 1) - lgamma(m - k + 1) + k * log(q) + (m - k + 1) * log1p(-q));
}

struct score {
    double similarity, noise_floor;
};

/* If both sides ran one workload, each line's samples would be dealt to them at random. */
static struct score score_of(const struct comparison *comparison, bool by_lines)
{
    const struct comparison_side *a = &comparison->sides[SIDE_A], *b = &comparison->sides[SIDE_B];
    double in_a = a->samples * (by_lines ? a->lines_per_sample : 1);
    double in_b = b->samples * (by_lines ? b->lines_per_sample : 1);
    double drift = by_lines ? LINE_DRIFT : FUNCTION_DRIFT, distance = 0, by_chance = 0;
    const struct compared_code *lines = by_lines ? comparison->lines.items : comparison->functions.items;
    size_t count = by_lines ? comparison->lines.count : comparison->functions.count;
    for (const struct compared_code *line = lines; line < lines + count; line++) {
        double share_a = share_on(comparison, line, SIDE_A), share_b = share_on(comparison, line, SIDE_B);
        double samples = share_a * in_a + share_b * in_b, share = fmin(samples / (in_a + in_b), 1);
        double dealt = binomial_deviation(samples, in_a / (in_a + in_b)) * (1 / in_a + 1 / in_b) * sqrt(1 - share);
        by_chance += hypot(dealt, MEAN_OF_HALF_NORMAL * drift * share * (1 - share)) / 2;
        distance += fabs(share_a - share_b) / 2;
    }
    /* One sample moves the distance by at most its own weight, so this is at least two standard deviations. */
    double margin = sqrt(1 / a->samples + 1 / b->samples + drift * drift / 16);
    return (struct score){fmax(1 - distance, 0), fmax(1 - by_chance - margin, 0)};
}

/* How many standard deviations chance passes, in any of so many tests, only FALSE_ALARMS of the time (Bonferroni). */
static double critical_deviations(size_t tests)
{
    double deviations = 2;
    while (erfc(deviations / M_SQRT2) * (double)tests > FALSE_ALARMS)
        deviations += 1.0 / 64;
    return deviations;
}

static double divergence(double share, double pooled)
{
    return (share > 0 ? share * log(share / pooled) : 0) +
           (share < 1 ? (1 - share) * log((1 - share) / (1 - pooled)) : 0);
}

/* By the likelihood ratio, which unlike a bell curve holds for rare functions and for sides of unequal size. */
static double function_deviations(const struct comparison *comparison, const double *share)
{
    double in_a = comparison->sides[SIDE_A].samples, in_b = comparison->sides[SIDE_B].samples;
    double pooled = (share[SIDE_A] * in_a + share[SIDE_B] * in_b) / (in_a + in_b);
    if (pooled <= 0 || pooled >= 1)
        return 0;
    double squared = 2 * (in_a * divergence(share[SIDE_A], pooled) + in_b * divergence(share[SIDE_B], pooled));
    double sampling = 1 / in_a + 1 / in_b, drift = FUNCTION_DRIFT * FUNCTION_DRIFT * pooled * (1 - pooled);
    return sqrt(fmax(squared, 0) * sampling / (sampling + drift));
}

/* Returns the share of the weight that these functions gained or, if that is more, lost. */
static double find_moved_shares(const struct comparison *comparison, const struct compared_code *functions,
                                size_t count, moved_list *list)
{
    double critical = critical_deviations(count), gained = 0, lost = 0;
    for (const struct compared_code *function = functions; function < functions + count; function++) {
        struct moved moved = {
            .function = (const char *)function->name,
            .value = {share_on(comparison, function, SIDE_A), share_on(comparison, function, SIDE_B)}};
        double deviations = function_deviations(comparison, moved.value),
               change = moved.value[SIDE_B] - moved.value[SIDE_A];
        if (deviations <= critical)
            continue;
        moved.importance = fabs(change);
        moved.noise = fabs(change) * critical / deviations;
        gained += fmax(change, 0);
        lost += fmax(-change, 0);
        VECTOR_PUSH(list, moved);
    }
    return fmax(gained, lost);
}

bool comparison_has_times(const struct comparison *comparison)
{
    return comparison->sides[SIDE_A].time > 0 && comparison->sides[SIDE_B].time > 0;
}

double comparison_time(const struct comparison *comparison, enum side side, double share)
{
    const struct comparison_side *sums = &comparison->sides[side];
    return comparison_has_times(comparison) ? share * sums->time / sums->work : (double)NAN;
}

/* As for shares, but of two Poisson counts, since neither side's whole is fixed. */
static double time_deviations(const struct comparison *comparison, const double *time)
{
    double rates[SIDE_COUNT], squared = 0; /* samples for each nanosecond */
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++)
        rates[side] = comparison->sides[side].samples / comparison_time(comparison, side, 1);
    double pooled = (time[SIDE_A] * rates[SIDE_A] + time[SIDE_B] * rates[SIDE_B]) / (rates[SIDE_A] + rates[SIDE_B]);
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++)
        squared += time[side] > 0 ? 2 * rates[side] * time[side] * log(time[side] / pooled) : 0;
    double sampling = 1 / rates[SIDE_A] + 1 / rates[SIDE_B], drift = FUNCTION_DRIFT * FUNCTION_DRIFT * pooled;
    return sqrt(fmax(squared, 0) * sampling / (sampling + drift));
}

static void set_times(const struct comparison *comparison, const struct compared_code *code, double *time)
{
    for (enum side side = SIDE_A; side < SIDE_COUNT; side++)
        time[side] = comparison_time(comparison, side, code ? share_on(comparison, code, side) : 0);
}

static int compare_timed(const void *left, const void *right)
{
    const struct timed_function *a = left, *b = right;
    const double changes[][2] = {
        {a->self_change, b->self_change},
        {fabs(a->total[SIDE_B] - a->total[SIDE_A]), fabs(b->total[SIDE_B] - b->total[SIDE_A])},
    };
    for (size_t i = 0; i < COUNT_OF(changes); i++)
        if (changes[i][0] != changes[i][1])
            return changes[i][0] > changes[i][1] ? -1 : 1;
    return strcmp(a->function, b->function);
}

/* Without call stacks, a function's total is taken to be its own time. */
static void find_moved_times(struct comparison *comparison)
{
    const struct compared_code *codes = comparison->has_totals ? comparison->totals.items : comparison->functions.items;
    size_t count = comparison->has_totals ? comparison->totals.count : comparison->functions.count;
    double critical = critical_deviations(comparison->functions.count + comparison->totals.count);
    for (const struct compared_code *code = codes; code < codes + count; code++) {
        struct timed_function timed = {.function = (const char *)code->name};
        set_times(comparison, MAP_FIND(&comparison->functions, code->name, 0), timed.self);
        set_times(comparison, code, timed.total);
        if (time_deviations(comparison, timed.self) > critical)
            timed.self_change = fabs(timed.self[SIDE_B] - timed.self[SIDE_A]);
        if (timed.self_change > 0 || time_deviations(comparison, timed.total) > critical)
            VECTOR_PUSH(&comparison->moved_times, timed);
    }
    VECTOR_SORT(&comparison->moved_times, compare_timed);
}

/* For the move that is hardest to see: that of a function with half of the weight. */
static double resolution_of(const struct comparison *comparison)
{
    double sampling = 1 / comparison->sides[SIDE_A].samples + 1 / comparison->sides[SIDE_B].samples;
    double deviation = sqrt((sampling + FUNCTION_DRIFT * FUNCTION_DRIFT / 4) / 4);
    return fmin((critical_deviations(comparison->functions.count) + PASSED_19_IN_20) * deviation, 1);
}

static bool is_comparable(const struct compared_branch *branch)
{
    return fmin(branch->sums[SIDE_A].stacks, branch->sums[SIDE_B].stacks) >= LEAST_STACKS;
}

/* The sum over stacks of (taken - ratio * runs) squared. */
static double scatter_of(const struct branch_sums *sums, double ratio)
{
    return fmax(sums->taken_squared - 2 * ratio * sums->runs_by_taken + ratio * ratio * sums->runs_squared, 0);
}

/* Of the difference of the ratios, with whole stacks as the samples: each side's own, or if they were dealt at random.
 */
static double branch_deviation(const struct branch_sums *a, const struct branch_sums *b)
{
    double ratio = (a->taken + b->taken) / (a->runs + b->runs), stacks = a->stacks + b->stacks;
    double scatter_a = scatter_of(a, ratio), scatter_b = scatter_of(b, ratio);
    double own = sqrt(scatter_a / (a->runs * a->runs) + scatter_b / (b->runs * b->runs));
    double dealt =
        sqrt((scatter_a + scatter_b) * a->stacks * b->stacks / (stacks * (stacks - 1))) * (1 / a->runs + 1 / b->runs);
    return fmax(own, dealt);
}

/* Returns the share of all branches' outcomes that these have changed. */
static double find_moved_branches(struct comparison *comparison)
{
    double runs[SIDE_COUNT] = {0}, shift = 0;
    VECTOR_EACH(branch, &comparison->branches) {
        comparison->branches_compared += is_comparable(branch);
        for (enum side side = SIDE_A; side < SIDE_COUNT; side++)
            runs[side] += branch->sums[side].runs;
    }
    double critical = critical_deviations(comparison->branches_compared);
    VECTOR_EACH(branch, &comparison->branches) {
        if (!is_comparable(branch))
            continue;
        const struct branch_sums *a = &branch->sums[SIDE_A], *b = &branch->sums[SIDE_B];
        struct moved moved = {.function = branch->function,
                              .file = branch->file,
                              .line = branch->line,
                              .target_line = branch->target_line,
                              .value = {a->taken / a->runs, b->taken / b->runs},
                              .noise = fmax(critical * branch_deviation(a, b), LEAST_RATIO_CHANGE)};
        double change = fabs(moved.value[SIDE_A] - moved.value[SIDE_B]);
        if (change <= moved.noise)
            continue;
        moved.importance = change * (a->runs / runs[SIDE_A] + b->runs / runs[SIDE_B]) / 2;
        shift += moved.importance;
        VECTOR_PUSH(&comparison->moved_branches, moved);
    }
    return shift;
}

static int compare_moved(const void *left, const void *right)
{
    const struct moved *a = left, *b = right;
    if (a->importance != b->importance)
        return a->importance > b->importance ? -1 : 1;
    int by_name = strcmp(a->function, b->function);
    return by_name ? by_name : compare_u64(a->line, b->line);
}

void comparison_judge(struct comparison *comparison)
{
    /* Few samples over many lines hide a change that whole functions still show. */
    struct score fine = score_of(comparison, comparison->by_lines || comparison->by_stacks),
                 coarse = score_of(comparison, false);
    comparison->similarity = fine.similarity;
    comparison->noise_floor = fine.noise_floor;
    double functions = find_moved_shares(comparison, comparison->functions.items, comparison->functions.count,
                                         &comparison->moved_functions);
    double branches = find_moved_branches(comparison);
    find_moved_shares(comparison, comparison->totals.items, comparison->totals.count, &comparison->moved_totals);
    if (comparison_has_times(comparison))
        find_moved_times(comparison);
    VECTOR_SORT(&comparison->moved_totals, compare_moved);
    VECTOR_SORT(&comparison->moved_functions, compare_moved);
    VECTOR_SORT(&comparison->moved_branches, compare_moved);
    comparison->resolution = resolution_of(comparison);
    if (fine.similarity < fine.noise_floor || coarse.similarity < coarse.noise_floor ||
        fmax(functions, branches) >= NOTABLE_SHIFT || comparison->paths_differ)
        comparison->verdict = VERDICT_DIFFERENT;
    else
        comparison->verdict = comparison->resolution <= COARSEST_RESOLUTION ? VERDICT_ALIKE : VERDICT_TOO_FEW_SAMPLES;
}

void comparison_deinit(struct comparison *comparison)
{
    interner_deinit(&comparison->names);
    MAP_DEINIT(&comparison->lines);
    MAP_DEINIT(&comparison->functions);
    MAP_DEINIT(&comparison->totals);
    MAP_DEINIT(&comparison->branches);
    VECTOR_DEINIT(&comparison->moved_totals);
    VECTOR_DEINIT(&comparison->moved_times);
    VECTOR_DEINIT(&comparison->moved_functions);
    VECTOR_DEINIT(&comparison->moved_branches);
}
