/* The interpreter's promises, on small pieces of machine code: it notices changed code, and never guesses. */
#include "tests/support/testing.h"

#ifdef __x86_64__

#include "collect/lookahead/emulator.h"

#include <string.h>

enum {
    CODE = 0x10000,
    DATA = CODE + VIEW_PAGE_SIZE
};

#define SYSCALL "\x0f\x05"
#define RDTSC "\x0f\x31" /* makes rax and rdx unknown */
#define JZ_OVER_NOP "\x74\x01\x90"
#define TRACE(state, code) trace_at(*(state), CODE, code, sizeof(code) - 1)

struct pages {
    uint64_t start;
    uint8_t bytes[2 * VIEW_PAGE_SIZE];
};

static bool read_page(void *context, uint64_t address, void *bytes)
{
    const struct pages *pages = context;
    if (address - pages->start >= sizeof pages->bytes)
        return false;
    memcpy(bytes, pages->bytes + (address - pages->start), VIEW_PAGE_SIZE);
    return true;
}

/* rdi points to a page of zeros. */
static const struct emulator *trace_at(struct emulator *emulator, uint64_t address, const char *code, size_t size)
{
    static struct pages pages;
    pages = (struct pages){.start = address};
    memcpy(pages.bytes, code, size);
    emulator->cpu = (struct cpu_state){.rip = address, .gprs[GPR_RDI] = address + VIEW_PAGE_SIZE, .mxcsr = MXCSR_MASKS};
    emulator_begin(emulator, read_page, &pages);
    emulator_run(emulator, &(struct trace_limits){.branches = 16});
    return emulator;
}

static void assert_ends(const struct emulator *emulator, enum trace_end end, size_t branches)
{
    assert_int_equal(emulator->end, end);
    assert_int_equal(emulator->branch_count, branches);
}

static void code_that_changed_between_traces_is_decoded_again(void **state)
{
    /* Eight nops, then mov al, N; test al, al. */
    assert_ends(TRACE(state, "\x90\x90\x90\x90\x90\x90\x90\x90\xb0\x00\x84\xc0" JZ_OVER_NOP SYSCALL), TRACE_SYSTEM_CALL,
                1);
    assert_ends(TRACE(state, "\x90\x90\x90\x90\x90\x90\x90\x90\xb0\x01\x84\xc0" JZ_OVER_NOP SYSCALL), TRACE_SYSTEM_CALL,
                0);
}

static void remapped_code_runs_at_its_new_address(void **state)
{
    static const char code[] = "\x48\x8d\x05\x00\x00\x00\x00\xeb\x01\x90" SYSCALL; /* lea rax, [rip]; jmp */
    for (uint64_t address = CODE; address < 4 * CODE; address += CODE) {
        const struct emulator *emulator = trace_at(*state, address, code, sizeof code);
        assert_ends(emulator, TRACE_SYSTEM_CALL, 1);
        assert_int_equal(emulator->cpu.gprs[GPR_RAX], address + 7);
        assert_int_equal(emulator->branches[0].from, address + 7);
        assert_int_equal(emulator->branches[0].to, address + 10);
    }
}

static void code_that_changes_itself_ends_the_trace(void **state)
{
    /* mov byte [rip], 0x90 turns the jump after it into a nop. */
    assert_ends(TRACE(state, "\xc6\x05\x00\x00\x00\x00\x90\xeb\x90" SYSCALL), TRACE_CODE_CHANGED, 0);
}

static void code_that_the_trace_wrote_is_run_as_written(void **state)
{
    /* mov word [rdi], syscall; jmp rdi */
    const struct emulator *emulator = TRACE(state, "\x66\xc7\x07" SYSCALL "\xff\xe7");
    assert_ends(emulator, TRACE_SYSTEM_CALL, 1);
    assert_int_equal(emulator->cpu.rip, DATA);
}

static void an_unknown_never_decides_a_branch(void **state)
{
    /* test eax, eax */
    const struct emulator *emulator = TRACE(state, RDTSC "\x85\xc0" JZ_OVER_NOP SYSCALL);
    assert_ends(emulator, TRACE_UNKNOWN_BRANCH, 0);
    assert_int_equal(emulator->unknown_source, ZYDIS_MNEMONIC_RDTSC);
    /* jmp rax */
    assert_ends(TRACE(state, RDTSC "\xff\xe0"), TRACE_UNKNOWN_BRANCH, 0);
    /* mov [rdi], eax; cmp byte [rdi + 3], 0 */
    assert_ends(TRACE(state, RDTSC "\x89\x07\x80\x7f\x03\x00" JZ_OVER_NOP SYSCALL), TRACE_UNKNOWN_BRANCH, 0);
    /* cvtsi2sd xmm0, eax; ucomisd xmm0, xmm1 */
    assert_ends(TRACE(state, RDTSC "\xf2\x0f\x2a\xc0\x66\x0f\x2e\xc1" JZ_OVER_NOP SYSCALL), TRACE_UNKNOWN_BRANCH, 0);
    /* mov [rdi + rax], al */
    assert_ends(TRACE(state, RDTSC "\x88\x04\x07" SYSCALL), TRACE_UNKNOWN_STORE, 0);
}

static void an_unknown_that_decides_nothing_does_not_end_the_trace(void **state)
{
    /* xor eax, eax */
    assert_ends(TRACE(state, RDTSC "\x31\xc0" JZ_OVER_NOP SYSCALL), TRACE_SYSTEM_CALL, 1);
    /* mov [rdi], eax; cmp byte [rdi + 4], 0 */
    assert_ends(TRACE(state, RDTSC "\x89\x07\x80\x7f\x04\x00" JZ_OVER_NOP SYSCALL), TRACE_SYSTEM_CALL, 1);
}

static void exception_flags_are_computed_or_unknown(void **state)
{
#define BRANCH_ON_INVALID "\x0f\xae\x1f\x0f\xae\x17\xf6\x07\x01" JZ_OVER_NOP SYSCALL /* stmxcsr; ldmxcsr; test */
    /* 0 + 0, 0 / 0, and a conversion of an unknown. */
    assert_ends(TRACE(state, "\xf2\x0f\x58\xc0" BRANCH_ON_INVALID), TRACE_SYSTEM_CALL, 1);
    assert_ends(TRACE(state, "\xf2\x0f\x5e\xc0" BRANCH_ON_INVALID), TRACE_SYSTEM_CALL, 0);
    assert_ends(TRACE(state, RDTSC "\xf3\x0f\x2a\xc0" BRANCH_ON_INVALID), TRACE_UNKNOWN_BRANCH, 0);
}

static int create(void **state)
{
    struct emulator *emulator = *state = emulator_create();
    emulator->world.is_withheld = true;
    return 0;
}

static int destroy(void **state)
{
    emulator_destroy(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(code_that_changed_between_traces_is_decoded_again),
        cmocka_unit_test(remapped_code_runs_at_its_new_address),
        cmocka_unit_test(code_that_changes_itself_ends_the_trace),
        cmocka_unit_test(code_that_the_trace_wrote_is_run_as_written),
        cmocka_unit_test(an_unknown_never_decides_a_branch),
        cmocka_unit_test(an_unknown_that_decides_nothing_does_not_end_the_trace),
        cmocka_unit_test(exception_flags_are_computed_or_unknown),
    };
    return cmocka_run_group_tests(tests, create, destroy);
}

#else

int main(void)
{
    print_message("skipped: the interpreter is for x86-64\n");
    return 0;
}

#endif
