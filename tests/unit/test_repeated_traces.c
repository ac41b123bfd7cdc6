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
    emulator_begin(emulator, NULL, &self);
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

static void a_change_is_seen_in_any_part_of_a_long_block(void **state)
{
    (void)state;
    enum {
        ADDITIONS = 30
    };
    uint8_t bytes[3 * ADDITIONS + 2] = {[3 * ADDITIONS] = 0xeb};
    for (size_t i = 0; i < ADDITIONS; i++)
        memcpy(bytes + 3 * i, (uint8_t[]){0x83, 0xc0, 0x00}, 3); /* add eax, 0 */
    char name[] = "code-XXXXXX";
    AUTO_CLOSE int file = mkstemp(name);
    unlink(name);
    assert_int_equal(write(file, bytes, sizeof bytes), sizeof bytes);
    uint8_t *code = map_code(file);
    struct emulator *emulator = emulator_create();
    pid_t self = getpid();
    for (off_t changed = 0; changed < ADDITIONS; changed++) {
        assert_int_equal(pwrite(file, "\1", 1, 3 * changed + 2), 1);
        emulator->cpu = (struct cpu_state){.rip = (uint64_t)code};
        emulator_begin(emulator, NULL, &self);
        emulator_run(emulator, &(struct trace_limits){.branches = 1});
        assert_int_equal(emulator->cpu.gprs[GPR_RAX], changed + 1);
    }
    emulator_destroy(emulator);
}

static void exploring_decodes_what_follows_a_system_call_and_then_gives_up(void **state)
{
    (void)state;
    struct emulator *emulator = emulator_create();
    /* mov al, SYS_write; mov dl, 9; syscall; cmp eax, 9; je on; ud2; on: jmp on */
    struct target target = {.code = {0xb0, 1, 0xb2, 9, 0x0f, 0x05, 0x83, 0xf8, 9, 0x74, 2, 0x0f, 0x0b, 0xeb, 0xfe}};
    trace(emulator, &target, 100);
    assert_int_equal(emulator->end, TRACE_SYSTEM_CALL);
    assert_null(block_cache_find(&emulator->cache, ADDRESS + 13));
    emulator_explore(emulator, UINT64_MAX);
    assert_non_null(block_cache_find(&emulator->cache, ADDRESS + 13));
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
        cmocka_unit_test(a_change_is_seen_in_any_part_of_a_long_block),
        cmocka_unit_test(exploring_decodes_what_follows_a_system_call_and_then_gives_up),
        cmocka_unit_test(slow_code_gets_shorter_traces),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
