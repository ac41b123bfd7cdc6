#include "fleet/agent/steering.h"

#include "base/clock.h"
#include "counts/counts.h"
#include "fleet/agent/rates.h"

#include <math.h>

/* In a second of CPU time. The planned period suits this many. */
static const double assumed_branches = 2e9;
/* A period stays while it gives between these shares of the stacks that are meant. A new one gives 0.71 to 1.41. */
static const double least_share = 0.6, most_share = 1.5;
/* A burst may take the stacks that are meant for so many CPU seconds, beyond its own. */
static const double burst_allowance = 5;
/* After such a burst, another is likely. */
static const double calm_seconds = 600;
static const double least_seconds = 1;

enum {
    LEAST_STACKS = 20,
    /* This bounds what a burst costs before it is seen. */
    MOST_HALVINGS = 3,
    MOST_DOUBLINGS = 3,
    SHORTEST_PERIOD = 100003,
    /* The PMUs of a hybrid CPU share the time out. Any other event sees all of it. */
    HYBRID_EVENTS = INT32_MAX,
};

static void add_time(struct branch_meter *meter, const struct event *event, double seconds)
{
    MAP_PUT(&meter->times, event_is_hybrid(event) ? HYBRID_EVENTS : event->index, 0)->seconds += seconds;
}

void branch_meter_add(struct branch_meter *meter, const struct sample *sample)
{
    const struct event *event = sample->event;
    if (event->is_off_cpu || event->is_member)
        return;
    if (event->source == SOURCE_HARDWARE && event->period) {
        meter->branches += (double)event->period;
        meter->stacks++;
    } else if (event->type == PERF_TYPE_SOFTWARE && event->measures_time) {
        add_time(meter, event, (double)sample->period / (double)SECOND_NS);
    } else if (event->type != PERF_TYPE_SOFTWARE && event->frequency) {
        add_time(meter, event, 1 / (double)event->frequency);
    }
}

void branch_meter_deinit(struct branch_meter *meter)
{
    MAP_DEINIT(&meter->times);
    *meter = (struct branch_meter){0};
}

static void take_reading(struct steering *steering, struct branch_meter *meter)
{
    double seconds = 0;
    VECTOR_EACH(time, &meter->times)
        seconds = fmax(seconds, time->seconds);
    struct stretch *stretches[] = {&steering->whole, &steering->burst};
    for (size_t i = 0; i < COUNT_OF(stretches); i++) {
        stretches[i]->branches += meter->branches;
        stretches[i]->stacks += meter->stacks;
        stretches[i]->seconds += seconds;
    }
    branch_meter_deinit(meter);
}

/* The CPU seconds for which the stacks of a stretch were meant, at the present period. */
static double seconds_spent(const struct steering *steering, const struct stretch *stretch)
{
    return ldexp(stretch->branches / assumed_branches, steering->halvings);
}

static bool settle_on(struct steering *steering, const struct stretch *stretch)
{
    double ideal = stretch->seconds > 0 ? log2(assumed_branches * stretch->seconds / stretch->branches) : -HUGE_VAL;
    int before = steering->halvings;
    steering->halvings = (int)fmax(-MOST_DOUBLINGS, fmin(round(ideal), MOST_HALVINGS));
    steering->whole = steering->burst = (struct stretch){0};
    return steering->halvings != before;
}

bool steering_look(struct steering *steering, struct branch_meter *meter, double now, bool window_ends)
{
    take_reading(steering, meter);
    double excess = seconds_spent(steering, &steering->burst) - most_share * steering->burst.seconds;
    if (excess > burst_allowance) {
        steering->calm_until = now + calm_seconds;
        return settle_on(steering, &steering->burst);
    }
    if (excess <= 0)
        steering->burst = (struct stretch){0};
    const struct stretch *whole = &steering->whole;
    if (!window_ends || now < steering->calm_until || whole->seconds < least_seconds || whole->stacks < LEAST_STACKS)
        return false;
    if (seconds_spent(steering, whole) < least_share * whole->seconds)
        return settle_on(steering, whole);
    steering->whole = (struct stretch){0};
    return false;
}

void steering_apply(const struct steering *steering, struct event_plan *plan)
{
    VECTOR_EACH(event, &plan->events) {
        struct perf_event_attr *attr = &event->attr;
        if (attr->freq || !(attr->sample_type & PERF_SAMPLE_BRANCH_STACK))
            continue;
        int halvings = steering->halvings;
        while (halvings > 0 && attr->sample_period >> halvings < SHORTEST_PERIOD)
            halvings--;
        rates_multiply_event(attr, exp2(halvings));
    }
}
