#include "lbr/phases/code_change.h"

#include "base/map.h"

#include <math.h>

enum {
    LEAST_SIDE_SAMPLES = 8,
    SHUFFLES = 200,
    SHUFFLES_FOR_CLEAR_CHANGE = 10,
    CLEAR_CHANGE = 3, /* times the most that a shuffle gave */
    LEAST_WINDOW_SAMPLES = 32,
};

static const double least_change_worth_testing = 0.05;

uint64_t bin_span_samples(const struct track *track, struct bin_span span)
{
    uint64_t samples = 0;
    for (size_t bin = span.first; bin < span.end; bin++)
        samples += track->bin_samples[bin];
    return samples;
}

static struct time_bin sum_bins(const struct track *track, struct bin_span span)
{
    struct time_bin sum = {0};
    for (size_t bin = span.first; bin < span.end; bin++)
        for (size_t half = 0; half < 2 && track->bin_samples[bin]; half++)
            for (size_t column = 0; column < TIMELINE_COLUMNS; column++)
                sum.votes[half][column] += track->bins[bin].votes[half][column];
    return sum;
}

/* Each half adds up to 1, unless it is empty. */
static struct time_bin shares_of(const struct track *track, struct bin_span span)
{
    struct time_bin shares = sum_bins(track, span);
    for (size_t half = 0; half < 2; half++) {
        double total = 0;
        for (size_t column = 0; column < TIMELINE_COLUMNS; column++)
            total += shares.votes[half][column];
        for (size_t column = 0; column < TIMELINE_COLUMNS && total > 0; column++)
            shares.votes[half][column] /= total;
    }
    return shares;
}

/* One half picks the columns that gained and the other measures the gain, so that luck is not measured. */
double code_change_between(const struct track *track, struct bin_span a, struct bin_span b)
{
    struct time_bin before = shares_of(track, a), after = shares_of(track, b);
    double sum = 0;
    for (size_t column = 0; column < TIMELINE_COLUMNS; column++) {
        for (size_t half = 0; half < 2; half++) {
            double picked = after.votes[half][column] - before.votes[half][column];
            double measured = after.votes[!half][column] - before.votes[!half][column];
            sum += picked > 0 ? measured : picked < 0 ? -measured : 0;
        }
    }
    return fmin(fmax(sum / 4, 0), 1);
}

/* For each bin with samples: how far each column is from its share of the whole span, as in a chi-squared test. */
struct residuals {
    size_t rows, columns;
    double samples;
    struct residual_row {
        size_t bin;
        double samples;
        const double *values;
    } order[TIMELINE_BINS];
    double values[TIMELINE_BINS * TIMELINE_COLUMNS];
};

static struct residuals *residuals_create(const struct track *track, struct bin_span span)
{
    struct residuals *residuals = NEW(struct residuals);
    residuals->samples = (double)bin_span_samples(track, span);
    struct time_bin sum = sum_bins(track, span);
    size_t used[TIMELINE_COLUMNS];
    for (size_t column = 0; column < TIMELINE_COLUMNS; column++)
        if (sum.votes[0][column] + sum.votes[1][column] > 0)
            used[residuals->columns++] = column;
    for (size_t bin = span.first; bin < span.end; bin++) {
        double samples = (double)track->bin_samples[bin],
               *values = &residuals->values[residuals->rows * residuals->columns];
        if (!track->bin_samples[bin])
            continue;
        residuals->order[residuals->rows++] = (struct residual_row){bin, samples, values};
        for (size_t i = 0; i < residuals->columns; i++) {
            double total = sum.votes[0][used[i]] + sum.votes[1][used[i]];
            double seen = track->bins[bin].votes[0][used[i]] + track->bins[bin].votes[1][used[i]];
            /* The 1 keeps a single rare sample from looking like a change. */
            values[i] = (seen - total * samples / residuals->samples) / sqrt(total + 1);
        }
    }
    return residuals;
}

struct split {
    size_t bin;
    double strength;
};

static struct split strongest_split(const struct residuals *residuals)
{
    struct split best = {0};
    double sums[TIMELINE_COLUMNS] = {0}, before = 0;
    for (size_t row = 0; row + 1 < residuals->rows; row++) {
        double squares = 0;
        for (size_t column = 0; column < residuals->columns; column++) {
            sums[column] += residuals->order[row].values[column];
            squares += sums[column] * sums[column];
        }
        before += residuals->order[row].samples;
        double after = residuals->samples - before;
        if (fmin(before, after) >= (double)LEAST_SIDE_SAMPLES && squares / (before * after) > best.strength)
            best = (struct split){residuals->order[row + 1].bin, squares / (before * after)};
    }
    return best;
}

static void shuffle(struct residuals *residuals, uint64_t seed)
{
    for (size_t left = residuals->rows; left > 1; left--) {
        size_t drawn = hash_pair(seed, left) % left;
        struct residual_row last = residuals->order[left - 1];
        residuals->order[left - 1] = residuals->order[drawn];
        residuals->order[drawn] = last;
    }
}

/* Shuffling whole bins takes bursts within a bin for noise too, which a formula for independent samples would not. */
static bool beats_shuffles(struct residuals *residuals, double strength)
{
    double most = 0;
    for (uint64_t round = 0; round < SHUFFLES; round++) {
        shuffle(residuals, round);
        most = fmax(most, strongest_split(residuals).strength);
        if (most >= 0.999 * strength)
            return false;
        if (round >= SHUFFLES_FOR_CLEAR_CHANGE && strength > (double)CLEAR_CHANGE * most)
            break;
    }
    return true;
}

size_t code_change_find(const struct track *track, struct bin_span span)
{
    AUTO_FREE struct residuals *residuals = residuals_create(track, span);
    struct split split = strongest_split(residuals);
    if (!split.bin)
        return 0;
    double change =
        code_change_between(track, (struct bin_span){span.first, split.bin}, (struct bin_span){split.bin, span.end});
    return change >= least_change_worth_testing && beats_shuffles(residuals, split.strength) ? split.bin : 0;
}

/* Sets sums[n] to the votes, in the bins before n, for code that has a higher share in `early` than after it. */
static void sum_early_code(const struct track *track, struct bin_span early, double *sums)
{
    struct time_bin own = shares_of(track, early),
                    rest = shares_of(track, (struct bin_span){early.end, track->bin_count});
    sums[0] = 0;
    for (size_t bin = 0; bin < track->bin_count; bin++) {
        sums[bin + 1] = sums[bin];
        for (size_t half = 0; half < 2; half++)
            for (size_t column = 0; column < TIMELINE_COLUMNS; column++)
                if (own.votes[!half][column] > rest.votes[!half][column])
                    sums[bin + 1] += track->bins[bin].votes[half][column];
    }
}

static double share_in(const struct track *track, const double *sums, struct bin_span span)
{
    return (sums[span.end] - sums[span.first]) / (double)MAX_OF(bin_span_samples(track, span), 1);
}

bool code_change_reverts(const struct track *track, struct bin_span early, struct bin_span later)
{
    double sums[TIMELINE_BINS + 1] = {0};
    sum_early_code(track, early, sums);
    double own = share_in(track, sums, early),
           rest = share_in(track, sums, (struct bin_span){early.end, track->bin_count});
    uint64_t early_samples = bin_span_samples(track, early), later_samples = bin_span_samples(track, later);
    uint64_t wanted = MAX_OF(MIN_OF(early_samples * 3 / 4, later_samples / 4), (uint64_t)LEAST_WINDOW_SAMPLES);
    for (struct bin_span window = {later.first, later.first}; window.end < later.end;) {
        if (bin_span_samples(track, window) < wanted)
            window.end++;
        else
            window.first++;
        if (bin_span_samples(track, window) >= wanted && share_in(track, sums, window) >= own - (own - rest) / 4)
            return true;
    }
    return false;
}
