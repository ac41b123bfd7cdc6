/* Long copies and fills against memmove and memset. */
#include "base/memory.h"
#include "collect/lookahead/emulator.h"
#include "tests/support/testing.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    AREA_SIZE = 96 * VIEW_PAGE_SIZE
};

static uint64_t next_random(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * 6364136223846793005u + 1442695040888963407u;
    return (*seed >> 20) % bound;
}

static uint8_t *map_area(size_t size)
{
    uint8_t *area = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(area != MAP_FAILED);
    return area;
}

static void transfer_at_random(struct memory_view *view, const uint8_t *area, uint8_t *expected, uint64_t *seed)
{
    uint64_t size = 1 + next_random(seed, AREA_SIZE / 4), pattern = next_random(seed, UINT64_MAX);
    uint64_t to = next_random(seed, AREA_SIZE - size), from = next_random(seed, AREA_SIZE - size);
    struct view_transfer transfer = {.to = (uint64_t)area + to,
                                     .size = size,
                                     .is_copy = to - from >= size,
                                     .from = (uint64_t)area + from,
                                     .pattern = pattern};
    assert_int_equal(memory_view_transfer(view, &transfer), VIEW_KNOWN);
    for (uint64_t i = 0; i < size; i++)
        expected[to + i] = transfer.is_copy ? expected[from + i] : (uint8_t)(pattern >> 8 * (i % 8));
    uint64_t at = next_random(seed, AREA_SIZE - sizeof pattern);
    assert_int_equal(memory_view_store(view, (uint64_t)area + at, &pattern, sizeof pattern), VIEW_KNOWN);
    memcpy(expected + at, &pattern, sizeof pattern);
}

/* The area changes between rounds, so no page may outlast its round. */
static void transfers_mixed_with_stores_match_a_plain_array(void **state)
{
    (void)state;
    struct memory_view *view = NEW(struct memory_view);
    uint8_t *area = map_area(AREA_SIZE), *expected = map_area(AREA_SIZE), *seen = map_area(AREA_SIZE);
    pid_t self = getpid();
    uint64_t seed = 1;
    for (unsigned round = 0; round < 60; round++) {
        for (size_t i = 0; i < AREA_SIZE; i++)
            area[i] = expected[i] = (uint8_t)next_random(&seed, 256);
        memory_view_reset(view, NULL, &self);
        for (unsigned i = 0; i <= round % 11; i++)
            transfer_at_random(view, area, expected, &seed);
        assert_int_equal(memory_view_load(view, (uint64_t)area, seen, AREA_SIZE), VIEW_KNOWN);
        assert_true(memcmp(seen, expected, AREA_SIZE) == 0);
    }
    process_memory_deinit(&view->process);
    free(view);
}

static void a_page_in_steady_use_is_read_ahead_afresh(void **state)
{
    (void)state;
    struct memory_view *view = NEW(struct memory_view);
    pid_t self = getpid();
    static uint64_t global = 1; /* not 0, so that it lies in the program's file */
    for (uint64_t seen; global < 20; global++) {
        memory_view_reset(view, NULL, &self);
        if (global > 10)
            assert_int_equal(view->page_count, process_memory_is_batchable(&view->process, (uint64_t)&global));
        assert_int_equal(memory_view_load(view, (uint64_t)&global, &seen, sizeof seen), VIEW_KNOWN);
        assert_int_equal(seen, global);
    }
    for (unsigned i = 0; i < 16; i++)
        memory_view_reset(view, NULL, &self);
    assert_int_equal(view->page_count, 0);
    process_memory_deinit(&view->process);
    free(view);
}

/* Runs code that ends in a system call, with `area` in rdi. */
static void run_code(struct emulator *emulator, const uint8_t *code, const uint8_t *area)
{
    static pid_t self;
    self = getpid();
    emulator->cpu.rip = (uint64_t)code;
    emulator->cpu.gprs[GPR_RDI] = (uint64_t)area;
    emulator_begin(emulator, NULL, &self);
    emulator_run(emulator, &(struct trace_limits){.branches = 1});
    assert_int_equal(emulator->end, TRACE_SYSTEM_CALL);
}

static void a_huge_fill_and_copy_read_few_pages(void **state)
{
    (void)state;
    static const uint8_t code[] = {
        0x48, 0x89, 0xfe,                   /* mov rsi, rdi */
        0xb0, 0x5a,                         /* mov al, 0x5a */
        0xb9, 0x00, 0x00, 0x00, 0x02,       /* mov ecx, 32 MiB */
        0xf3, 0xaa,                         /* rep stosb */
        0xb9, 0x00, 0x00, 0x00, 0x02,       /* mov ecx, 32 MiB */
        0xf3, 0xa4,                         /* rep movsb */
        0x8b, 0x9f, 0x00, 0x00, 0x00, 0xff, /* mov ebx, [rdi - 16 MiB] */
        0x0f, 0x05,                         /* syscall */
    };
    struct emulator *emulator = emulator_create();
    run_code(emulator, code, map_area(64 << 20));
    assert_int_equal(emulator->cpu.gprs[GPR_RBX], 0x5a5a5a5a);
    assert_int_equal(emulator->cpu.unknown_gprs, 0);
    assert_in_range(emulator->memory.page_count, 1, 12);
    emulator_destroy(emulator);
}

static void saved_registers_come_back_unless_their_area_changed(void **state)
{
    (void)state;
    static const uint8_t code[] = {
        0x0f, 0xae, 0x07,       /* fxsave [rdi] */
        0x66, 0x0f, 0xef, 0xc0, /* pxor xmm0, xmm0 */
        0x88, 0x04, 0x1f,       /* mov [rdi + rbx], al */
        0x0f, 0xae, 0x0f,       /* fxrstor [rdi] */
        0x0f, 0x05,             /* syscall */
    };
    const uint8_t *area = map_area(VIEW_PAGE_SIZE);
    struct emulator *emulator = emulator_create();
    emulator->cpu.vectors[0].u64[0] = 42;
    emulator->cpu.gprs[GPR_RBX] = 512;
    run_code(emulator, code, area);
    assert_int_equal(emulator->cpu.vectors[0].u64[0], 42);
    assert_int_equal(emulator->cpu.unknown_vector_bytes[0], 0);

    emulator->cpu.gprs[GPR_RBX] = 160; /* where xmm0 lies */
    run_code(emulator, code, area);
    assert_int_equal(emulator->cpu.unknown_vector_bytes[0], 0xffff);
    emulator_destroy(emulator);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(transfers_mixed_with_stores_match_a_plain_array),
        cmocka_unit_test(a_page_in_steady_use_is_read_ahead_afresh),
        cmocka_unit_test(a_huge_fill_and_copy_read_few_pages),
        cmocka_unit_test(saved_registers_come_back_unless_their_area_changed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
