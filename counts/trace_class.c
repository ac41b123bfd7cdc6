#include "counts/trace_class.h"

#include "base/macros.h"

#include <math.h>

enum {
    /* A stack has no range before its first branch and after its last, which is much of a very short trace. */
    LEAST_BRANCHES = 8,
    MOST_STRETCH = 64,
    /* Each class has tables of its own, so there are few where periods move in steps. */
    STEPS_PER_DOUBLING = 2,
    STEPS_OF_DRIFTING_PERIODS = 6,
    CLASS_OF_OWN_PERIOD = 64,
    MOST_STEPS = 31,
    PERIOD_IF_UNSTATED = 1000000,
};

struct trace_worth trace_worth_of(const struct sample *sample)
{
    uint64_t uncovered = MIN_OF(sample->latency, sample->period), covered = sample->period - uncovered;
    if (uncovered && (sample->branch_count < LEAST_BRANCHES || covered <= sample->period / MOST_STRETCH))
        return (struct trace_worth){.class = TRACE_CLASS_STUB, .untraced = uncovered};
    double surplus = share_of(uncovered, covered) * (double)sample->period;
    double own_period = (double)(sample->event->period ? sample->event->period : PERIOD_IF_UNSTATED);
    double steps = (double)(sample->event->has_weights ? STEPS_PER_DOUBLING : STEPS_OF_DRIFTING_PERIODS);
    double step = round(steps * log2(((double)sample->period + surplus) / own_period));
    if (sample->event->has_weights)
        step = 2 * fmin(fmax(step, -MOST_STEPS), MOST_STEPS) + (sample->branch_count == TRACE_MOST_BRANCHES);
    step += (double)CLASS_OF_OWN_PERIOD;
    return (struct trace_worth){.class = (uint8_t)fmin(fmax(step, TRACE_CLASS_STUB + 1), TRACE_CLASS_MOST),
                                .surplus = (uint64_t)fmin(surplus, 0x1p63)};
}

bool trace_class_fills_records(uint8_t class)
{
    return class > TRACE_CLASS_STUB && class % 2;
}
