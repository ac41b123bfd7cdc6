/* The agent's period of branches, over hours of described targets. */
#include "fleet/agent/steering.h"
#include "tests/support/testing.h"

#include <math.h>

static const double usual_rate = 2e9, meant_stacks = 251, step_seconds = 0.25;

enum {
    PLANNED_PERIOD = 7968271,
    STEPS_OF_WINDOW = 240,
};

struct simulation {
    struct steering steering;
    bool is_hybrid; /* with two PMUs, whose cycles tell the time; else with the agent's clock */
    uint64_t steps, changes;
    double branches, ticks; /* that have not yet made a sample */
    double stacks, cpu_seconds;
};

static uint64_t period_after(const struct steering *steering, uint64_t planned)
{
    struct planned_event events[] = {{.attr = {.sample_period = planned, .sample_type = PERF_SAMPLE_BRANCH_STACK}},
                                     {.attr = {.type = PERF_TYPE_SOFTWARE, .sample_period = 10000000}}};
    steering_apply(steering, &(struct event_plan){.events = {events, 2, 2}});
    assert_int_equal(events[1].attr.sample_period, 10000000);
    return events[0].attr.sample_period;
}

static void run_step(struct simulation *run, double rate, double cpu_seconds)
{
    static const struct event clock = {.index = 1, .type = PERF_TYPE_SOFTWARE, .measures_time = true};
    static const struct event cycles[] = {{.index = 1, .name = "cpu_core/cycles/", .frequency = 100},
                                          {.index = 2, .name = "cpu_atom/cycles/", .frequency = 100}};
    struct event branches = {
        .type = PERF_TYPE_RAW, .source = SOURCE_HARDWARE, .period = period_after(&run->steering, PLANNED_PERIOD)};
    struct branch_meter meter = {0};
    run->branches += rate * cpu_seconds;
    run->ticks += 100 * cpu_seconds;
    run->cpu_seconds += cpu_seconds;
    for (; run->branches >= (double)branches.period; run->branches -= (double)branches.period, run->stacks++)
        branch_meter_add(&meter, &(struct sample){.event = &branches, .period = branches.period});
    for (size_t i = 0; run->ticks >= 1; run->ticks--, i++)
        branch_meter_add(&meter,
                         &(struct sample){.event = run->is_hybrid ? &cycles[i % 2] : &clock, .period = 10000000});
    run->steps++;
    run->changes +=
        steering_look(&run->steering, &meter, (double)run->steps * step_seconds, run->steps % STEPS_OF_WINDOW == 0);
}

/* Returns the share of the meant stacks that were taken. */
static double run_for(struct simulation *run, double seconds, double rate, double cpus)
{
    double stacks = run->stacks;
    for (int step = 0; step < (int)(seconds / step_seconds); step++)
        run_step(run, rate, cpus * step_seconds);
    return (run->stacks - stacks) / (meant_stacks * seconds * cpus);
}

static void test_steady_targets_settle_at_once(void **state)
{
    (void)state;
    static const double rates[] = {2e8, 3.3e8, 7e8, 1.19e9, 1.21e9, 2e9, 2.9e9, 3.3e9, 8e9};
    for (size_t i = 0; i < 2 * COUNT_OF(rates); i++) {
        struct simulation run = {.is_hybrid = i % 2};
        run_for(&run, 60, rates[i / 2], 1);
        assert_in_range(100 * run_for(&run, 120, rates[i / 2], 1), 60, 150);
        assert_in_range(run.changes, 0, 1);
    }
}

static void test_idle_time_is_not_taken_for_a_low_rate(void **state)
{
    (void)state;
    struct simulation run = {0};
    run_for(&run, 3600, usual_rate, 0);
    run_for(&run, 3600, usual_rate, 0.002);
    assert_int_equal(run.changes, 0);
    /* Nor is an event that never fires. */
    run = (struct simulation){0};
    run_for(&run, 300, 0, 1);
    assert_int_equal(run.changes, 0);
}

static void test_a_burst_is_cut_short(void **state)
{
    (void)state;
    struct simulation run = {0};
    run_for(&run, 65, usual_rate / 1000, 4);
    run_for(&run, 60, usual_rate / 1000, 4);
    assert_in_range(period_after(&run.steering, PLANNED_PERIOD), PLANNED_PERIOD / 8, PLANNED_PERIOD / 8 + 2);
    run_for(&run, 1, usual_rate, 1);
    assert_in_range(100 * run_for(&run, 10, usual_rate, 1), 95, 105);
}

static void test_a_bursty_target_keeps_its_budget(void **state)
{
    (void)state;
    static const double pauses[] = {5, 50, 130, 700};
    for (size_t i = 0; i < COUNT_OF(pauses); i++) {
        struct simulation run = {0};
        while ((double)run.steps * step_seconds < 3600) {
            run_for(&run, pauses[i], usual_rate / 20, 0.1);
            run_for(&run, 3, usual_rate * 2, 1);
        }
        assert_in_range(100 * run.stacks / (meant_stacks * run.cpu_seconds), 25, 150);
        assert_in_range(run.changes, 0, 2 * (run.steps * step_seconds / 600 + 1));
    }
}

static void test_a_short_period_is_not_shortened_much(void **state)
{
    (void)state;
    assert_in_range(period_after(&(struct steering){.halvings = 3}, 500009), 125000, 125004);
    assert_in_range(period_after(&(struct steering){.halvings = -1}, 50001), 100002, 100003);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_steady_targets_settle_at_once),
        cmocka_unit_test(test_idle_time_is_not_taken_for_a_low_rate),
        cmocka_unit_test(test_a_burst_is_cut_short),
        cmocka_unit_test(test_a_bursty_target_keeps_its_budget),
        cmocka_unit_test(test_a_short_period_is_not_shortened_much),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
