#include "collect/lookahead/emulator.h"
#include "tests/support/testing.h"

#include <string.h>

enum {
    ADDRESS = 0x400000,
    PROCESS = 7
};

struct target {
    uint8_t code[VIEW_PAGE_SIZE];
    unsigned reads;
};

static bool read_target(void *context, uint64_t address, void *bytes)
{
    struct target *target = context;
    target->reads++;
    memcpy(bytes, target->code, sizeof target->code);
    return address == ADDRESS;
}

static void trace(struct emulator *emulator, struct target *target, uint64_t cycles)
{
    target->reads = 0;
    emulator->cpu = (struct cpu_state){.rip = ADDRESS, .gprs[GPR_RCX] = 3};
    emulator->memory.kept_code.process = PROCESS;
    emulator_begin(emulator, read_target, target);
    emulator_run(emulator, &(struct trace_limits){.branches = 1, .cycles = cycles});
}

static bool confirm(struct emulator *emulator)
{
    return code_pages_confirm(&emulator->memory.kept_code, &emulator->memory);
}

static void a_trace_of_stale_code_is_void(void **state)
{
    (void)state;
    struct emulator *emulator = emulator_create();
    struct target target = {.code = {0xeb, 0x10}}; /* jmp */
    trace(emulator, &target, 0);
    assert_true(confirm(emulator));
    trace(emulator, &target, 0);
    assert_int_equal(target.reads, 0);
    assert_true(confirm(emulator));

    target.code[1] = 0x20;
    trace(emulator, &target, 0);
    assert_false(confirm(emulator));
    trace(emulator, &target, 0);
    assert_int_equal(emulator->branches[0].to, ADDRESS + 0x22);
    assert_true(confirm(emulator));
    emulator_destroy(emulator);
}

static void slow_code_gets_shorter_traces(void **state)
{
    (void)state;
    struct emulator *emulator = emulator_create();
    struct target adding = {.code = {0x48, 0x01, 0xc8, 0xeb, 0xfb}};            /* add rax, rcx; jmp back */
    struct target multiplying = {.code = {0x48, 0x0f, 0xaf, 0xc1, 0xeb, 0xfa}}; /* imul, of 3 cycles */
    trace(emulator, &adding, 1800);
    assert_in_range(emulator->branch_count, 1700, 1900);
    trace(emulator, &multiplying, 1800);
    assert_in_range(emulator->branch_count, 550, 650);
    emulator_destroy(emulator);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_of_stale_code_is_void),
        cmocka_unit_test(slow_code_gets_shorter_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
