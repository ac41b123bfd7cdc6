#include "collect/lookahead/emulator.h"
#include "tests/support/testing.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    ADDRESS = 0x400000
};

struct target {
    uint8_t code[VIEW_PAGE_SIZE];
};

static bool read_target(void *context, uint64_t address, void *bytes)
{
    struct target *target = context;
    memcpy(bytes, target->code, sizeof target->code);
    return address == ADDRESS;
}

static void trace(struct emulator *emulator, struct target *target, uint64_t cycles)
{
    emulator->cpu = (struct cpu_state){.rip = ADDRESS, .gprs[GPR_RCX] = 3};
    emulator_begin(emulator, read_target, target);
    emulator_run(emulator, &(struct trace_limits){.branches = 1, .cycles = cycles});
}

/* Runs our own code up to its second branch, and gives the length of that jump. */
static uint64_t second_jump(struct emulator *emulator, const uint8_t *code)
{
    static pid_t self;
    self = getpid();
    emulator->cpu = (struct cpu_state){.rip = (uint64_t)code};
    emulator_begin(emulator, memory_view_read_process, &self);
    emulator_run(emulator, &(struct trace_limits){.branches = 2});
    assert_int_equal(emulator->end, TRACE_FULL);
    assert_int_equal(emulator->cpu.gprs[GPR_RAX], 1);
    return emulator->branches[1].to - emulator->branches[1].from - 2;
}

static const uint8_t two_jumps[] = {0xff, 0xc0, 0xeb, 0x00, 0xeb, 0x10}; /* inc eax; jmp; jmp */

static uint8_t *map_code(int file)
{
    uint8_t *code = mmap(NULL, VIEW_PAGE_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0);
    assert_true(code != MAP_FAILED);
    return code;
}

static void a_files_code_is_decoded_once_until_it_changes(void **state)
{
    (void)state;
    char name[] = "code-XXXXXX";
    AUTO_CLOSE int file = mkstemp(name);
    unlink(name);
    assert_int_equal(write(file, two_jumps, sizeof two_jumps), sizeof two_jumps);
    uint8_t *code = map_code(file), *elsewhere = map_code(file);
    struct emulator *emulator = emulator_create();
    assert_int_equal(second_jump(emulator, code), 0x10);
    size_t decoded = emulator->cache.size;
    assert_int_equal(second_jump(emulator, elsewhere), 0x10);
    /* A file that may have a pager is read page by page. */
    if (emulator->fetcher.region.is_file) {
        assert_int_equal(emulator->cache.size, decoded);
        assert_int_equal(emulator->memory.page_count, 0);
    }

    assert_int_equal(pwrite(file, "\x20", 1, 5), 1);
    assert_int_equal(second_jump(emulator, code), 0x20);

    assert_int_equal(mprotect(code, VIEW_PAGE_SIZE, PROT_READ | PROT_WRITE), 0);
    code[5] = 0x30;
    assert_int_equal(mprotect(code, VIEW_PAGE_SIZE, PROT_READ | PROT_EXEC), 0);
    assert_int_equal(second_jump(emulator, code), 0x30);
    assert_int_equal(second_jump(emulator, elsewhere), 0x20);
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
        cmocka_unit_test(a_files_code_is_decoded_once_until_it_changes),
        cmocka_unit_test(slow_code_gets_shorter_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
