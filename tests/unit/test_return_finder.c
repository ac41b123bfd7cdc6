/* Our own reader of .eh_frame against libdw's, on this program and the libraries that it has loaded. */
#include "base/file.h"
#include "base/map.h"
#include "binary/unwind/return_finder.h"
#include "tests/support/testing.h"

#include <fcntl.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    STACK_WORDS = 512,
    STACK_START = 0x70000000,
    PLACES_IN_FILE = 1500,
};

/* Every word and register is different, and the frame pointer lies within the stack. */
static struct unwind_state telling_state(void)
{
    static uint64_t stack[STACK_WORDS];
    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = 1000 + i;
    struct unwind_state state = {
        .stack = (const uint8_t *)stack, .stack_start = STACK_START, .stack_size = sizeof stack};
#ifdef __aarch64__
    state.machine = &unwind_aarch64;
#else
    state.machine = &unwind_x86_64;
#endif
    for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
        unwind_state_set(&state, number, STACK_START + 64 * (number + 1));
    unwind_state_set(&state, state.machine->stack_pointer, STACK_START);
    return state;
}

struct tally {
    size_t by_libdw, by_both;
};

static int compare_in_file(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    struct tally *tally = context;
    const char *path = *file->dlpi_name ? file->dlpi_name : "/proc/self/exe";
    struct return_finder *finder = return_finder_create(open(path, O_RDONLY | O_CLOEXEC));
    struct unwind_table *table = unwind_table_create(open(path, O_RDONLY | O_CLOEXEC));
    const struct unwind_state state = telling_state();
    for (const ElfW(Phdr) *code = file->dlpi_phdr; table && code < file->dlpi_phdr + file->dlpi_phnum; code++)
        for (uint64_t i = 0; code->p_type == PT_LOAD && code->p_flags & PF_X && i < PLACES_IN_FILE; i++) {
            uint64_t offset = code->p_offset + code->p_filesz * i / PLACES_IN_FILE, expected = 0;
            struct unwind_rule rule = unwind_table_find(table, state.machine, offset);
            tally->by_libdw += rule.kind == UNWIND_CALL && unwind_return_by_rule(&state, &rule, &expected);
            struct found_return found;
            if (!return_finder_find(finder, &state, offset, &found))
                continue;
            assert_int_equal(found.address, expected);
            assert_in_range(found.function, code->p_offset, offset);
            tally->by_both++;
        }
    unwind_table_destroy(table);
    return_finder_destroy(finder);
    return 0;
}

static void return_addresses_are_those_of_libdw(void **unused)
{
    (void)unused;
    struct tally tally = {0};
    dl_iterate_phdr(compare_in_file, &tally);
    assert_true(tally.by_libdw > PLACES_IN_FILE);
    assert_true(tally.by_both > tally.by_libdw * 9 / 10); /* the rules of PLTs are expressions */
}

static int find_own_segments(struct dl_phdr_info *file, size_t size, void *context)
{
    (void)size;
    ElfW(Phdr) *found = context;
    for (const ElfW(Phdr) *segment = file->dlpi_phdr; segment < file->dlpi_phdr + file->dlpi_phnum; segment++)
        if (segment->p_type == PT_GNU_EH_FRAME || (segment->p_type == PT_LOAD && segment->p_flags & PF_X))
            found[segment->p_type == PT_GNU_EH_FRAME] = *segment;
    return 1;
}

static size_t count_found(int descriptor, const ElfW(Phdr) * code)
{
    struct return_finder *finder = return_finder_create(dup(descriptor));
    const struct unwind_state state = telling_state();
    size_t count = 0;
    for (uint64_t i = 0; i < PLACES_IN_FILE; i++)
        count += return_finder_find(finder, &state, code->p_offset + code->p_filesz * i / PLACES_IN_FILE,
                                    &(struct found_return){0});
    return_finder_destroy(finder);
    return count;
}

static void damaged_and_short_files_give_less(void **unused)
{
    (void)unused;
    ElfW(Phdr) segments[2] = {0};
    dl_iterate_phdr(find_own_segments, segments);
    const ElfW(Phdr) *code = &segments[0], *index = &segments[1];
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    assert_null(file_read("/proc/self/exe", &bytes));
    AUTO_CLOSE int copy = memfd_create("copy", MFD_CLOEXEC);
    assert_int_equal(pwrite(copy, bytes.items, bytes.count, 0), bytes.count);
    size_t whole = count_found(copy, code);
    /* The entries follow their index. */
    for (size_t at = index->p_offset + 16; at < MIN_OF(bytes.count, index->p_offset + 8 * index->p_filesz); at += 37)
        bytes.items[at] = (uint8_t)hash_pair(at, 0);
    assert_int_equal(pwrite(copy, bytes.items, bytes.count, 0), bytes.count);
    assert_true(count_found(copy, code) < whole);
    assert_int_equal(ftruncate(copy, (off_t)index->p_offset + 16), 0);
    assert_int_equal(count_found(copy, code), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(return_addresses_are_those_of_libdw),
        cmocka_unit_test(damaged_and_short_files_give_less),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
