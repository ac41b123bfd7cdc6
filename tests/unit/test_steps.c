/* Steps against the handlers that they stand in for, which test_handlers.c checks against the CPU. */
#include "tests/support/testing.h"

#ifdef __x86_64__

#include "base/memory.h"
#include "collect/lookahead/emulator.h"
#include "tests/support/cpu_difference.h"
#include "tests/support/single_step.h"

#include <string.h>

enum {
    CODE = 0x10000,
    DATA_PAGES = 2, /* from address 0, so that small numbers make addresses in any mode */
    DATA_SIZE = DATA_PAGES * VIEW_PAGE_SIZE,
    INSTRUCTIONS = 3,
    TRIALS = 20000,
};

struct trial {
    uint64_t seed;
    struct cpu_state cpu;
    uint64_t unknown_address;
    uint8_t code[VIEW_PAGE_SIZE], data[DATA_SIZE];
};

static bool read_page(void *context, uint64_t address, void *bytes)
{
    const struct trial *trial = context;
    if (address != CODE && address >= DATA_SIZE)
        return false;
    memcpy(bytes, address == CODE ? trial->code : trial->data + address, VIEW_PAGE_SIZE);
    return true;
}

static uint64_t below(struct trial *trial, uint64_t bound)
{
    return random_next(&trial->seed) % bound;
}

/* Returns its length. Most are of a kind that has a step. */
static size_t make_instruction(struct trial *trial, uint8_t *bytes, bool may_branch)
{
    for (;;) {
        uint64_t words[2] = {random_next(&trial->seed), random_next(&trial->seed)};
        size_t used = 0;
        if (below(trial, 8) == 0)
            bytes[used++] = (uint8_t)"\x66\x66\x67\x64\xf0"[below(trial, 5)];
        if (below(trial, 2) == 0)
            bytes[used++] = (uint8_t)(0x40 + below(trial, 16));
        if (below(trial, 8) == 0)
            bytes[used++] = 0x0f;
        memcpy(bytes + used, words, sizeof words);
        struct operation operation;
        struct step steps[2];
        if (!operation_decode(&operation, bytes, sizeof words) || (operation.ends_block && !may_branch))
            continue;
        steps_make(steps, &operation, 1, &(uint16_t){0});
        bool is_integer = operation.operands[0].kind == OPERAND_GPR && operation.operands[1].kind != OPERAND_VECTOR;
        if (steps[0].kind != STEP_HANDLER || (is_integer && below(trial, 4) == 0))
            return operation.length;
    }
}

static void make_trial(struct trial *trial)
{
    size_t size = 0;
    for (unsigned i = 0; i < INSTRUCTIONS; i++)
        size += make_instruction(trial, trial->code + size, i + 1 == INSTRUCTIONS);
    memcpy(trial->code + size, "\x0f\x05", 2); /* syscall */
    trial->cpu = (struct cpu_state){.rip = CODE, .flags = (uint32_t)below(trial, 1 << 12) & FLAGS_STATUS};
    for (unsigned i = 0; i < GPR_ZERO; i++)
        trial->cpu.gprs[i] = below(trial, 4) ? below(trial, DATA_SIZE / 2 + 256) : random_next(&trial->seed);
    trial->cpu.unknown_gprs = below(trial, 4) ? 0 : 1u << below(trial, GPR_ZERO);
    trial->cpu.unknown_flags = below(trial, 4) ? 0 : (uint32_t)below(trial, 1 << 12) & FLAGS_STATUS;
    trial->unknown_address = below(trial, 4) ? DATA_SIZE : trial->cpu.gprs[GPR_RSP] + below(trial, 32) - 16;
}

static void begin(struct emulator *emulator, struct trial *trial)
{
    emulator->cpu = trial->cpu;
    emulator_begin(emulator, read_page, trial);
    for (uint64_t address = 0; address < DATA_SIZE; address += VIEW_PAGE_SIZE) {
        memory_view_page(&emulator->memory, address);
        assert_non_null(memory_view_word_slowly(&emulator->memory, address));
    }
    memory_view_store(&emulator->memory, trial->unknown_address, NULL, 1);
}

static void compare(const struct emulator *stepped, const struct emulator *handled)
{
    assert_int_equal(stepped->instructions, handled->instructions);
    assert_int_equal(stepped->branch_count, handled->branch_count);
    assert_memory_equal(stepped->branches, handled->branches, stepped->branch_count * sizeof(struct branch));
    assert_int_equal(stepped->cpu.rip, handled->cpu.rip);
    assert_int_equal(stepped->cpu.unknown_gprs, handled->cpu.unknown_gprs);
    assert_int_equal(stepped->cpu.unknown_flags, handled->cpu.unknown_flags);
    AUTO_FREE char *difference = cpu_difference(&stepped->cpu, &handled->cpu, 16);
    assert_string_equal(difference ? difference : "", "");
    for (size_t i = 0; i < DATA_PAGES; i++) {
        const struct view_page *a = &stepped->memory.pages[i], *b = &handled->memory.pages[i];
        assert_int_equal(memcmp(a->bytes, b->bytes, sizeof a->bytes), 0);
        assert_int_equal(a->has_unknown, b->has_unknown);
        assert_true(!a->has_unknown || memcmp(a->unknown, b->unknown, sizeof a->unknown) == 0);
    }
}

static void random_blocks_end_alike(void **state)
{
    (void)state;
    AUTO_FREE struct trial *trial = NEW(struct trial);
    struct emulator *stepped = emulator_create(), *handled = emulator_create();
    size_t whole = 0;
    for (size_t i = 0; i < DATA_SIZE; i++)
        trial->data[i] = (uint8_t)below(trial, 256);
    for (size_t i = 0; i < TRIALS; i++) {
        make_trial(trial);
        begin(stepped, trial);
        begin(handled, trial);
        emulator_run(stepped, &(struct trace_limits){.branches = 1});
        while (!handled->end && !handled->branch_count)
            emulator_step(handled);
        assert_int_equal(stepped->end, handled->end ? handled->end : TRACE_FULL);
        compare(stepped, handled);
        whole += stepped->instructions == INSTRUCTIONS;
    }
    assert_in_range(whole, TRIALS / 10, TRIALS);
    emulator_destroy(stepped);
    emulator_destroy(handled);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(random_blocks_end_alike)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

int main(void)
{
    print_message("skipped: the interpreter is for x86-64\n");
    return 0;
}

#endif
