/* Traces go on through clocks, and through instructions that only the CPU can compute. */
#include "tests/support/testing.h"

#ifdef __x86_64__

#include "base/clock.h"
#include "tests/support/native_cpu.h"
#include "tests/support/own_trace.h"

#include <dlfcn.h>
#include <immintrin.h>
#include <math.h>

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#define TRACED __attribute__((noinline, no_sanitize("address", "undefined"))) static

enum {
    SET_MEMORY_DENY_WRITE_EXECUTE = 65, /* prctl, since Linux 6.3 */
    NO_SUCH_POLICY = 2,
    WAITED_CYCLES = 5000,
};

/* Past the C library, which a sanitizer would replace. */
static int (*vdso_clock_gettime)(clockid_t, struct timespec *), (*vdso_clock_getres)(clockid_t, struct timespec *);
static int (*vdso_gettimeofday)(struct timeval *, void *), (*vdso_getcpu)(unsigned *, unsigned *, void *);
static time_t (*vdso_time)(time_t *);
static ssize_t (*vdso_getrandom)(void *, size_t, unsigned, void *, size_t);

static void require_vdso(void)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (!vdso) {
        skip();
        return;
    }
    *(void **)&vdso_clock_gettime = dlsym(vdso, "__vdso_clock_gettime");
    *(void **)&vdso_clock_getres = dlsym(vdso, "__vdso_clock_getres");
    *(void **)&vdso_gettimeofday = dlsym(vdso, "__vdso_gettimeofday");
    *(void **)&vdso_getcpu = dlsym(vdso, "__vdso_getcpu");
    *(void **)&vdso_time = dlsym(vdso, "__vdso_time");
    *(void **)&vdso_getrandom = dlsym(vdso, "__vdso_getrandom");
    dlclose(vdso);
}

TRACED uint64_t read_clock(uint64_t clock)
{
    struct timespec now;
    vdso_clock_gettime((clockid_t)clock, &now);
    return (uint64_t)now.tv_sec * SECOND_NS + (uint64_t)now.tv_nsec;
}

TRACED uint64_t read_time_of_day(uint64_t unused)
{
    struct timeval now;
    vdso_gettimeofday(&now, NULL);
    return (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_usec + unused;
}

TRACED uint64_t read_seconds(uint64_t unused)
{
    return (uint64_t)vdso_time(NULL) + unused;
}

TRACED uint64_t read_resolution(uint64_t clock)
{
    struct timespec step;
    vdso_clock_getres((clockid_t)clock, &step);
    return (uint64_t)step.tv_nsec;
}

TRACED uint64_t read_cpu(uint64_t unused)
{
    unsigned cpu;
    vdso_getcpu(&cpu, NULL, NULL);
    return cpu + unused;
}

/* The trace's clock may run ahead of the real one by the few cycles that it models. */
static void assert_in_step(struct emulator *emulator, traced_function *function, uint64_t argument, uint64_t ahead)
{
    uint64_t before = function(argument), traced = own_trace_result(emulator, function, argument);
    assert_in_range(traced, before, function(argument) + ahead);
}

static void the_vdso_gives_the_real_time(void **state)
{
    require_vdso();
    native_cpu_stay();
    assert_in_step(*state, read_clock, CLOCK_MONOTONIC_COARSE, 0);
    assert_in_step(*state, read_seconds, 0, 0);
    assert_in_step(*state, read_resolution, CLOCK_MONOTONIC, 0);
    assert_in_step(*state, read_cpu, 0, 0);
}

/* With some clock sources the vDSO makes a system call, and rightly ends the trace. */
static void require_clock_in_user_space(struct emulator *emulator)
{
    require_vdso();
    own_trace_begin(emulator, read_clock, CLOCK_MONOTONIC);
    emulator_run(emulator, &(struct trace_limits){.branches = TRACE_MOST_BRANCHES});
    assert_int_equal(emulator->end, TRACE_SYSTEM_CALL);
    if (emulator->cpu.gprs[GPR_RAX] == SYS_clock_gettime)
        skip();
}

static void the_vdso_gives_the_precise_time(void **state)
{
    require_clock_in_user_space(*state);
    assert_in_step(*state, read_clock, CLOCK_MONOTONIC, 1000);
    assert_in_step(*state, read_clock, CLOCK_REALTIME, 1000);
    assert_in_step(*state, read_time_of_day, 0, 1);
}

static struct {
    uint32_t size, protection, flags, reserved[13];
} random_state;

TRACED uint64_t read_random(uint64_t generator)
{
    uint64_t value = 0;
    vdso_getrandom(&value, sizeof value, 0, (void *)generator, random_state.size);
    return value;
}

static void the_vdso_gives_random_bytes(void **state)
{
    require_vdso();
    if (!vdso_getrandom) { /* before Linux 6.11 */
        skip();
        return;
    }
    assert_int_equal(vdso_getrandom(NULL, 0, 0, &random_state, SIZE_MAX), 0);
    void *generator = mmap(NULL, VIEW_PAGE_SIZE, (int)random_state.protection, (int)random_state.flags, -1, 0);
    /* The kernel may ask for a new seed, by a system call, between any two. */
    bool agreed = false;
    for (unsigned attempt = 0; attempt < 3 && !agreed; attempt++) {
        read_random((uint64_t)generator);
        uint64_t traced = own_trace_result(*state, read_random, (uint64_t)generator);
        agreed = traced == read_random((uint64_t)generator);
    }
    assert_true(agreed);
    munmap(generator, VIEW_PAGE_SIZE);
}

TRACED uint64_t wait_cycles(uint64_t cycles)
{
    uint64_t rounds = 0;
    for (uint64_t start = __builtin_ia32_rdtsc(); __builtin_ia32_rdtsc() - start < cycles;)
        rounds++;
    return rounds;
}

static void time_passes_by_modelled_cycles(void **state)
{
    own_trace_result(*state, wait_cycles, WAITED_CYCLES);
    assert_in_range(emulator_cycles(*state), WAITED_CYCLES, WAITED_CYCLES * 3 / 2);
}

TRACED uint64_t load(uint64_t address)
{
    return *(volatile uint64_t *)address;
}

static void other_unreadable_memory_still_ends_a_trace(void **state)
{
    struct emulator *emulator = *state;
    void *page = mmap(NULL, VIEW_PAGE_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    own_trace_begin(emulator, load, (uint64_t)page);
    emulator_run(emulator, &(struct trace_limits){.branches = 1});
    assert_int_equal(emulator->end, TRACE_FAULT);
    munmap(page, VIEW_PAGE_SIZE);
}

__attribute__((target("aes"))) TRACED uint64_t scramble(uint64_t text)
{
    __m128i block = _mm_cvtsi64_si128((int64_t)text);
    return (uint64_t)_mm_cvtsi128_si64(_mm_aesenc_si128(block, block));
}

static void aes_is_unknown_where_executable_memory_is_refused(void **state)
{
    struct emulator *emulator = *state;
    if (!__builtin_cpu_supports("aes"))
        skip();
    pid_t child = fork();
    if (child == 0) {
        if (prctl(SET_MEMORY_DENY_WRITE_EXECUTE, 1L, 0L, 0L, 0L) != 0)
            _exit(NO_SUCH_POLICY);
        own_trace_begin(emulator, scramble, 1);
        emulator_run(emulator, &(struct trace_limits){.branches = TRACE_MOST_BRANCHES});
        _exit(emulator->end != TRACE_SYSTEM_CALL || !(emulator->cpu.unknown_gprs >> GPR_RAX & 1));
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(own_trace_result(emulator, scramble, 0x1234567), scramble(0x1234567));
    if (WEXITSTATUS(status) == NO_SUCH_POLICY)
        skip();
    assert_int_equal(status, 0);
}

TRACED uint64_t sine(uint64_t angle)
{
    return (uint64_t)(1e9 * sin((double)angle));
}

TRACED uint64_t long_remainder(uint64_t number)
{
    return (uint64_t)(1e9L * fmodl((long double)number / 7, 3));
}

static void floating_point_needs_no_state_from_before_a_call(void **state)
{
    uint64_t expected[] = {sine(1), long_remainder(1000)};
    assert_int_equal(own_trace_result(*state, sine, 1), expected[0]);
    assert_int_equal(own_trace_result(*state, long_remainder, 1000), expected[1]);
}

traced_function store_x87_top, examine_x87_top, read_x87_conditions;
__asm__(".pushsection .text\n"
        "store_x87_top: fld1\n faddp\n fistpq -8(%rsp)\n mov -8(%rsp), %rax\n ret\n"
        "examine_x87_top: fxam\n fnstsw %ax\n ret\n"
        "read_x87_conditions: fld1\n fnstsw %ax\n ret\n"
        ".popsection\n");

static void x87_state_from_before_a_sample_is_unknown(void **state)
{
    struct emulator *emulator = *state;
    traced_function *const readers[] = {store_x87_top, examine_x87_top, read_x87_conditions};
    for (size_t i = 0; i < COUNT_OF(readers); i++) {
        own_trace_begin(emulator, readers[i], 0);
        emulator_run(emulator, &(struct trace_limits){.branches = 1});
        assert_true(emulator->cpu.unknown_gprs >> GPR_RAX & 1);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_vdso_gives_the_real_time),
        cmocka_unit_test(the_vdso_gives_the_precise_time),
        cmocka_unit_test(the_vdso_gives_random_bytes),
        cmocka_unit_test(time_passes_by_modelled_cycles),
        cmocka_unit_test(other_unreadable_memory_still_ends_a_trace),
        cmocka_unit_test(floating_point_needs_no_state_from_before_a_call),
        cmocka_unit_test(x87_state_from_before_a_sample_is_unknown),
        cmocka_unit_test(aes_is_unknown_where_executable_memory_is_refused),
    };
    return cmocka_run_group_tests(tests, own_trace_set_up, own_trace_tear_down);
}

#else

int main(void)
{
    print_message("skipped: the interpreter is for x86-64\n");
    return 0;
}

#endif
