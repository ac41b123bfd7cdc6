#include "toolchain/optimize/measure.h"

#include "base/clock.h"
#include "base/text.h"
#include "toolchain/optimize/copies.h"

#include <math.h>

/* What the default number of pairs aims at. */
static const double budget_seconds = 30;
static const double least_cpu_seconds = 1e-6, short_run_seconds = 0.02;

/* Student's t at 97.5%. Beyond the table, a series in 1 / degrees is right to three digits. */
static double t_quantile(size_t degrees)
{
    static const double table[] = {12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228};
    double inverse = 1 / (double)degrees;
    return degrees - 1 < COUNT_OF(table) ? table[degrees - 1] : 1.96 + inverse * (2.372 + inverse * 3.03);
}

struct speedup speedup_of_pairs(const double *plain, const double *optimized, size_t pairs)
{
    double count = (double)pairs, plain_mean = 0, optimized_mean = 0, squares = 0;
    for (size_t i = 0; i < pairs; i++) {
        plain_mean += log(plain[i]) / count;
        optimized_mean += log(optimized[i]) / count;
    }
    double mean = plain_mean - optimized_mean;
    for (size_t i = 0; i < pairs; i++)
        squares += pow(log(plain[i] / optimized[i]) - mean, 2);
    double margin = t_quantile(pairs - 1) * sqrt(squares / (count - 1) / count);
    return (struct speedup){exp(mean),       exp(mean - margin),  exp(mean + margin),
                            exp(plain_mean), exp(optimized_mean), pairs};
}

static struct error *time_run(struct workspace *work, const string_vector *binaries, enum build_side side,
                              double *seconds)
{
    const struct optimize_request *request = work->request;
    const char *timed = request->measure ? request->measure : request->load ? request->load : request->train;
    struct work_command command = {.role = side == SIDE_PLAIN ? "the plain build's run" : "the optimized build's run",
                                   .text = request->load ? request->train : timed,
                                   .load = request->load ? timed : NULL};
    TRY(copies_put_in_place(work, binaries, side));
    TRY(workspace_run(work, &command, seconds));
    *seconds = fmax(*seconds, least_cpu_seconds);
    return workspace_explain(work, copies_check_in_place(work, binaries, side), timed);
}

struct error *measure_builds(struct workspace *work, const string_vector *binaries, struct speedup *speedup)
{
    workspace_begin_step(work, "measure", "timing both builds in turns");
    /* A first run fills the caches, and sets the number of pairs. To stop at a clear result would bias it. */
    double start = seconds_now(), unused = 0;
    TRY(time_run(work, binaries, SIDE_OPTIMIZED, &unused));
    double fitting = fmin(fmax(budget_seconds / 2 / (seconds_now() - start), MEASURE_LEAST_PAIRS), MEASURE_MOST_PAIRS);
    size_t pairs = work->request->pairs ? work->request->pairs : (size_t)fitting / 2 * 2;
    workspace_tell(work, "%s pairs of runs, in about %.0f s", text_of_count(pairs).text,
                   ceil(2 * (double)pairs * (seconds_now() - start)));

    AUTO_FREE double *seconds = memory_zeroed(2 * pairs, sizeof *seconds);
    for (size_t run = 0; run < 2 * pairs; run++) {
        /* Each goes first in every other pair, so that a machine which drifts favours neither. */
        enum build_side side = (run + run / 2) % 2 ? SIDE_OPTIMIZED : SIDE_PLAIN;
        TRY(time_run(work, binaries, side, &seconds[side * pairs + run / 2]));
    }
    *speedup = speedup_of_pairs(&seconds[SIDE_PLAIN * pairs], &seconds[SIDE_OPTIMIZED * pairs], pairs);
    workspace_tell(work, "CPU time of a run: %.3f s plain, %.3f s optimized", speedup->plain_seconds,
                   speedup->optimized_seconds);
    if (speedup->plain_seconds < short_run_seconds)
        warnings_add(work->warnings, error_detail(error_new("the measured work is so short that starting it counts"),
                                                  "Give --measure a second or so of work."));
    return NULL;
}
