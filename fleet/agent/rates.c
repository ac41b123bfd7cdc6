#include "fleet/agent/rates.h"

#include "fleet/agent/window.h"

#include <math.h>

enum {
    /* Samples a second for each percent of overhead. Neither divides a usual timer's rate. */
    PLAIN_FREQUENCY = 251,
    STACK_COPY_FREQUENCY = 47,
    /* A fixed period of branches is chosen to give about this rate, and steering.h corrects it. */
    USUAL_FREQUENCY = 4000,
    CLOCK_PERIOD = 10101010,
};

void rates_multiply_event(struct perf_event_attr *attr, double factor)
{
    if (attr->freq)
        attr->sample_freq = (uint64_t)fmax(1, round((double)attr->sample_freq * factor));
    else if (attr->sample_period) /* odd, so that it keeps step with fewer loops */
        attr->sample_period = (uint64_t)fmin((double)attr->sample_period / factor, 0x1p62) | 1;
}

void rates_fit_overhead(struct event_plan *plan, double overhead)
{
    VECTOR_EACH(event, &plan->events) {
        struct perf_event_attr *attr = &event->attr;
        bool is_unwound = attr->sample_stack_user && attr->sample_type & PERF_SAMPLE_CALLCHAIN;
        double wanted = overhead * (double)(is_unwound ? STACK_COPY_FREQUENCY : PLAIN_FREQUENCY);
        double factor = wanted / (double)(attr->freq ? attr->sample_freq : USUAL_FREQUENCY);
        if (factor < 1)
            rates_multiply_event(attr, factor);
    }
}

void rates_multiply(const struct event_plan *plan, double factor, struct event_plan *copy)
{
    *copy = *plan;
    memset(&copy->events, 0, sizeof copy->events);
    VECTOR_EACH(event, &plan->events) {
        VECTOR_PUSH(&copy->events, *event);
        rates_multiply_event(&VECTOR_LAST(&copy->events)->attr, factor);
    }
}

static bool tells_time(const struct perf_event_attr *attr)
{
    if (attr->type != PERF_TYPE_SOFTWARE)
        return attr->freq;
    return attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK;
}

void rates_add_clock(struct event_plan *plan)
{
    VECTOR_EACH(event, &plan->events)
        if (tells_time(&event->attr))
            return;
    if (!plan->events.count)
        return;
    const struct perf_event_attr *first = &plan->events.items[0].attr;
    struct planned_event clock = {
        .name = WINDOW_CLOCK_NAME,
        .attr = {.type = PERF_TYPE_SOFTWARE,
                 .size = sizeof clock.attr,
                 .config = PERF_COUNT_SW_CPU_CLOCK,
                 .sample_period = CLOCK_PERIOD,
                 .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                (first->sample_type & PERF_SAMPLE_CPU),
                 .exclude_user = first->exclude_user,
                 .exclude_kernel = first->exclude_kernel,
                 .exclude_hv = 1},
    };
    VECTOR_PUSH(&plan->events, clock);
}
