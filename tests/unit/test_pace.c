/* The pace model on small loops whose real speeds differ by much, and in a known way. */
#include "tests/support/testing.h"

#ifdef __x86_64__

#include "collect/lookahead/host_cpu.h"
#include "tests/support/own_trace.h"

#include <sys/mman.h>

enum {
    MEGABYTE = 1 << 20,
    LARGE_SIZE = 256 * MEGABYTE,
    CYCLES = 6500,
    LEARNING_TRACES = 20,
    MEASURED_TRACES = 20,
};

/* Zeros that cost no memory. Each load's result is added to the next address, or left aside. */
struct walk {
    const uint8_t *memory;
    uint64_t mask, position, factor, step;
};

traced_function dependent_walk, independent_walk, forward_whole, forward_half, pause_loop, locked_loop, plain_loop;
traced_function prefetching_walk, branch_on_bit, aes_chain;
traced_function wait_with_pause, wait_without_pause, wait_for_lock, reach_wait, count_down;

// clang-format off
__asm__(
    ".pushsection .text\n"
    ".macro walk name, sum, first\n"
    "\\name: mov (%rdi), %rsi\n mov 16(%rdi), %rcx\n"
    "1: imul 24(%rdi), %rcx\n add 32(%rdi), %rcx\n mov %rcx, %rdx\n shr $32, %rdx\n and 8(%rdi), %rdx\n"
    "  \\first\n add (%rsi,%rdx), \\sum\n jmp 1b\n"
    ".endm\n"
    "walk dependent_walk, %rcx\n walk independent_walk, %rax\n"
    "walk prefetching_walk, %rcx, \"prefetcht0 (%rsi,%rdx)\"\n"
    "branch_on_bit: mov $1, %eax\n"
    "1: imul $1664525, %eax\n add $12345, %eax\n test %edi, %eax\n jz 1b\n jmp 1b\n"
    "aes_chain: aesenc %xmm0, %xmm0\n aesenc %xmm0, %xmm0\n jmp aes_chain\n"
    "forward_whole: mov (%rdi), %rax\n add $1, %rax\n mov %rax, (%rdi)\n jmp forward_whole\n"
    "forward_half: mov (%rdi), %rax\n add $1, %rax\n mov %eax, (%rdi)\n jmp forward_half\n"
    "pause_loop: pause\n jmp pause_loop\n"
    "locked_loop: xchg %rax, (%rdi)\n jmp locked_loop\n"
    "plain_loop: mov %rax, (%rdi)\n jmp plain_loop\n"
    "wait_with_pause: pause\n inc %ecx\n cmpl $0, (%rdi)\n je wait_with_pause\n ret\n"
    "wait_without_pause: mov (%rdi), %eax\n test %eax, %eax\n je wait_without_pause\n ret\n"
    "wait_for_lock: xor %eax, %eax\n xchg %eax, (%rdi)\n test %eax, %eax\n je wait_for_lock\n ret\n"
    "count_down: cmpl $0, (%rdi)\n dec %rsi\n jne count_down\n ret\n"
    "reach_wait: mov $50, %ecx\n 1: dec %ecx\n jne 1b\n jmp *8(%rdi)\n"
    ".popsection\n");
// clang-format on

static void trace(struct emulator *emulator, traced_function *function, const void *argument)
{
    own_trace_begin(emulator, function, (uint64_t)argument);
    emulator_run(emulator, &(struct trace_limits){.cycles = CYCLES});
}

static uint64_t cycles_per_round(struct emulator *emulator, traced_function *loop)
{
    static uint64_t word;
    trace(emulator, loop, &word);
    return emulator_cycles(emulator) / emulator->branch_count;
}

/* A stride of 0 asks for a random walk. */
static uint64_t cycles_per_load(struct emulator *emulator, traced_function *function, uint64_t size, uint64_t stride)
{
    void *memory = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    assert_ptr_not_equal(memory, MAP_FAILED);
    uint64_t cycles = 0, loads = 0, seed = 1;
    for (unsigned i = 0; i < LEARNING_TRACES + MEASURED_TRACES; i++) {
        trace(emulator, function,
              &(struct walk){memory, size - 8, random_next(&seed), stride ? 1 : 6364136223846793005u,
                             stride ? stride << 32 : 1});
        cycles += i < LEARNING_TRACES ? 0 : emulator_cycles(emulator);
        loads += i < LEARNING_TRACES ? 0 : emulator->branch_count;
    }
    munmap(memory, size);
    return cycles / loads;
}

static void a_chase_takes_longer_the_more_memory_it_covers(void **state)
{
    assert_in_range(cycles_per_load(*state, dependent_walk, 16 << 10, 0), 8, 15);
    assert_in_range(cycles_per_load(*state, dependent_walk, 4 * MEGABYTE, 0), 40, 100);
    assert_in_range(cycles_per_load(*state, dependent_walk, LARGE_SIZE, 0), 400, 650);
}

static void independent_misses_overlap(void **state)
{
    assert_in_range(cycles_per_load(*state, independent_walk, LARGE_SIZE, 0), 20, 80);
}

static void a_constant_stride_is_prefetched(void **state)
{
    assert_in_range(cycles_per_load(*state, dependent_walk, LARGE_SIZE, 9000), 8, 20);
}

static void a_load_after_its_prefetch_hits(void **state)
{
    assert_in_range(cycles_per_load(*state, prefetching_walk, LARGE_SIZE, 0), 8, 20);
}

static void a_stream_goes_no_faster_than_memory(void **state)
{
    assert_in_range(cycles_per_load(*state, independent_walk, MEGABYTE, 64), 1, 5);
    assert_in_range(cycles_per_load(*state, independent_walk, LARGE_SIZE, 64), 7, 16);
}

static void a_load_that_is_wider_than_the_store_before_it_waits(void **state)
{
    assert_in_range(cycles_per_round(*state, forward_whole), 1, 7);
    assert_in_range(cycles_per_round(*state, forward_half), 12, 30);
}

static uint64_t cycles_per_branch_on(struct emulator *emulator, uint64_t bit)
{
    trace(emulator, branch_on_bit, (const void *)bit);
    return emulator_cycles(emulator) / emulator->branch_count;
}

/* The generator's lowest bit alternates, and its high ones are random. */
static void only_a_branch_without_a_pattern_is_slow(void **state)
{
    assert_in_range(cycles_per_branch_on(*state, 1), 3, 5);
    assert_in_range(cycles_per_branch_on(*state, 1 << 30), 9, 16);
}

static void an_instruction_without_a_handler_has_its_latency(void **state)
{
    assert_in_range(cycles_per_round(*state, aes_chain), 7, 9);
}

static void pauses_and_locks_take_time(void **state)
{
    assert_in_range(cycles_per_round(*state, plain_loop), 1, 2);
    assert_in_range(cycles_per_round(*state, locked_loop), 4, 45);
    uint64_t paused = cycles_per_round(*state, pause_loop);
    assert_in_range(paused, MAX_OF(host_cycles.pause, 3u), host_cycles.pause + 2);
}

static void only_a_trace_that_starts_in_a_wait_spins(void **state)
{
    struct emulator *emulator = *state;
    traced_function *const waits[] = {wait_with_pause, wait_without_pause, wait_for_lock};
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        const uint64_t flag_and_code[] = {0, (uint64_t)waits[i]};
        trace(emulator, waits[i], flag_and_code);
        assert_int_equal(emulator->end, TRACE_FULL);
        assert_true(emulator->branch_count > 12);
        trace(emulator, reach_wait, flag_and_code);
        assert_int_equal(emulator->end, TRACE_WAITING);
        assert_int_equal(emulator->branch_count, 49 + 1 + 1);
        assert_in_range(emulator_cycles(emulator), 20, CYCLES / 10);
    }
    trace(emulator, reach_wait, (const uint64_t[]){0, (uint64_t)count_down});
    assert_int_equal(emulator->end, TRACE_FULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chase_takes_longer_the_more_memory_it_covers),
        cmocka_unit_test(independent_misses_overlap),
        cmocka_unit_test(a_constant_stride_is_prefetched),
        cmocka_unit_test(a_load_after_its_prefetch_hits),
        cmocka_unit_test(a_stream_goes_no_faster_than_memory),
        cmocka_unit_test(a_load_that_is_wider_than_the_store_before_it_waits),
        cmocka_unit_test(only_a_branch_without_a_pattern_is_slow),
        cmocka_unit_test(an_instruction_without_a_handler_has_its_latency),
        cmocka_unit_test(pauses_and_locks_take_time),
        cmocka_unit_test(only_a_trace_that_starts_in_a_wait_spins),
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
