/* The speedup of paired runs, against a published table of Student's t. */
#include "tests/support/testing.h"
#include "toolchain/optimize/measure.h"

#include <math.h>

/* Ratios of e^0.1 and e^0.3 in turns have a mean logarithm of 0.2, and a standard error of 0.1 / sqrt(pairs - 1). */
static void the_interval_is_students(void **state)
{
    (void)state;
    static const struct {
        size_t pairs;
        double quantile;
    } published[] = {{2, 12.706}, {6, 2.571}, {12, 2.201}, {30, 2.045}};
    double plain[30], optimized[30];
    for (size_t i = 0; i < COUNT_OF(plain); i++) {
        optimized[i] = 1 + (double)i;
        plain[i] = optimized[i] * exp(i % 2 ? 0.1 : 0.3);
    }
    for (size_t i = 0; i < COUNT_OF(published); i++) {
        struct speedup speedup = speedup_of_pairs(plain, optimized, published[i].pairs);
        double margin = published[i].quantile * 0.1 / sqrt((double)published[i].pairs - 1);
        assert_true(fabs(log(speedup.mean) - 0.2) < 1e-9);
        assert_true(fabs(log(speedup.low) - (0.2 - margin)) < 1e-4);
        assert_true(fabs(log(speedup.high) - (0.2 + margin)) < 1e-4);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_interval_is_students)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
