/* Reading a process must not reach its pager or a device. Each test runs with and without the kernel's queries. */
#include "collect/live/process_memory.h"
#include "tests/support/testing.h"

#include <fcntl.h>
#include <glob.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE ((size_t)getpagesize())

static uint8_t seen[4 << 16];

static uint8_t *map_pages(size_t count, int flags, int file)
{
    uint8_t *area = mmap(NULL, count * PAGE, PROT_READ | PROT_WRITE, flags, file, 0);
    assert_true(area != MAP_FAILED);
    return area;
}

static size_t read_from(struct process_memory *memory, pid_t thread, const void *address, size_t size)
{
    process_memory_visit(memory, thread);
    return process_memory_read(memory, (uint64_t)address, seen, size);
}

struct pager {
    int descriptor;
    atomic_uint messages;
};

static void *serve_one_fault(void *context)
{
    struct pager *pager = context;
    struct uffd_msg message;
    if (read(pager->descriptor, &message, sizeof message) == sizeof message) {
        pager->messages++;
        ioctl(pager->descriptor, UFFDIO_ZEROPAGE,
              &(struct uffdio_zeropage){.range = {message.arg.pagefault.address & ~(PAGE - 1), PAGE}});
    }
    return NULL;
}

static void check_pager(struct process_memory *memory, uint8_t *area)
{
    struct pager pager = {.descriptor = (int)syscall(SYS_userfaultfd, O_CLOEXEC)};
    if (pager.descriptor < 0)
        skip();
    area[0] = 7;
    assert_int_equal(ioctl(pager.descriptor, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}), 0);
    struct uffdio_register range = {.range = {(uint64_t)area, 2 * PAGE}, .mode = UFFDIO_REGISTER_MODE_MISSING};
    assert_int_equal(ioctl(pager.descriptor, UFFDIO_REGISTER, &range), 0);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, serve_one_fault, &pager), 0);

    assert_int_equal(read_from(memory, getpid(), area, 2 * PAGE), PAGE);
    assert_int_equal(seen[0], 7);
    assert_int_equal(pager.messages, 0);

    assert_int_equal(((volatile uint8_t *)area)[PAGE], 0);
    pthread_join(thread, NULL);
    assert_int_equal(pager.messages, 1);
    assert_int_equal(read_from(memory, getpid(), area, 2 * PAGE), 2 * PAGE);
    close(pager.descriptor);
}

static void a_pager_hears_only_of_the_programs_own_faults(void **state)
{
    check_pager(*state, map_pages(2, MAP_PRIVATE | MAP_ANONYMOUS, -1));
    check_pager(*state, map_pages(2, MAP_SHARED | MAP_ANONYMOUS, -1));
    AUTO_CLOSE int file = memfd_create("paged", MFD_CLOEXEC);
    assert_int_equal(ftruncate(file, (off_t)(2 * PAGE)), 0);
    check_pager(*state, map_pages(2, MAP_SHARED, file));
}

static pid_t start_idle_child(void)
{
    pid_t child = fork();
    assert_true(child >= 0);
    if (child == 0) {
        pause();
        _exit(0);
    }
    return child;
}

static void end_child(pid_t child)
{
    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
}

static void the_neighbour_of_a_stack_stays_untouched(void **state)
{
    uint8_t *stack = map_pages(4, MAP_PRIVATE | MAP_ANONYMOUS, -1), *neighbour = stack + 2 * PAGE, is_resident = 1;
    assert_int_equal(mprotect(neighbour, 2 * PAGE, PROT_READ), 0);
    process_memory_visit(*state, getpid());
    assert_int_equal(process_memory_read_within(*state, (uint64_t)stack + 8, seen, 3 * PAGE), 2 * PAGE - 8);
    assert_int_equal(mincore(neighbour, PAGE, &is_resident), 0);
    assert_int_equal(is_resident & 1, 0);
}

static void untouched_pages_are_read_up_to_a_forbidden_one(void **state)
{
    AUTO_CLOSE int program = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    uint8_t *fresh = map_pages(4, MAP_PRIVATE | MAP_ANONYMOUS, -1), *file = map_pages(1, MAP_PRIVATE, program);
    uint8_t *shared = map_pages(1, MAP_SHARED | MAP_ANONYMOUS, -1);
    shared[0] = 9;
    assert_int_equal(mprotect(fresh + PAGE, PAGE, PROT_READ), 0);
    assert_int_equal(mprotect(fresh + 2 * PAGE, PAGE, PROT_NONE), 0);
    pid_t child = start_idle_child();
    size_t of_fresh = read_from(*state, child, fresh + 8, 3 * PAGE);
    bool has_shared = read_from(*state, child, shared, 1) == 1 && seen[0] == 9;
    bool has_file = read_from(*state, child, file, 4) == 4 && memcmp(seen, "\177ELF", 4) == 0;
    end_child(child);
    assert_int_equal(of_fresh, 2 * PAGE - 8);
    assert_true(has_shared);
    assert_true(has_file);
    assert_int_equal(read_from(*state, child, fresh, 1), 0);
}

/* The ring of a perf event stands in for a device: a driver maps it, and it is no file. */
static void a_drivers_mapping_is_not_read(void **state)
{
    struct process_memory *memory = *state;
    struct perf_event_attr attr = {
        .size = sizeof attr, .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1};
    AUTO_CLOSE int event = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (event < 0) {
        print_message("skipped: perf events are refused: run 'sudo sysctl kernel.perf_event_paranoid=2'\n");
        skip();
    }
    assert_int_equal(read_from(memory, getpid(), map_pages(2, MAP_SHARED, event), 8), 0);
    assert_int_equal(memory->region_count, 1);
    assert_int_equal(memory->regions[0].kind, REGION_UNREADABLE);
}

static void the_new_program_is_read_after_an_exec(void **state)
{
    int input[2], output[2];
    assert_int_equal(pipe2(input, O_CLOEXEC) | pipe2(output, O_CLOEXEC), 0);
    char byte = 0;
    pid_t child = fork();
    if (child == 0) {
        if (dup2(input[0], 0) == 0 && dup2(output[1], 1) == 1 && read(0, &byte, 1) == 1)
            execlp("cat", "cat", NULL);
        _exit(1);
    }
    close(output[1]);
    size_t before = read_from(*state, child, &byte, 1);
    bool has_run = write(input[1], "ab", 2) == 2 && read(output[0], &byte, 1) == 1;
    CLEANUP(memory_map_deinit) struct memory_map map = {0};
    memory_map_read(&map, child);
    size_t after = has_run ? read_from(*state, child, (void *)map.mappings.items[0].record.start, 4) : 0;
    end_child(child);
    assert_int_equal(before, 1);
    assert_int_equal(after, 4);
    assert_memory_equal(seen, "\177ELF", 4);
}

static size_t count_descriptors(void)
{
    glob_t found;
    assert_int_equal(glob("/proc/self/fd/*", 0, NULL, &found), 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static void spared_pages_read_as_zeros_and_stay_untouched(void **state)
{
    struct process_memory *memory = *state;
    size_t page = (size_t)getpagesize();
    uint8_t *area = mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), is_mapped[3];
    AUTO_FREE uint8_t *copy = memory_resize(NULL, 3, page);
    memset(copy, 9, 3 * page);
    area[0] = area[2 * page] = 7;
    process_memory_visit(memory, getpid());
    memory->spares_untouched = true;
    assert_int_equal(process_memory_read(memory, (uintptr_t)area, copy, 3 * page), 3 * page);
    assert_int_equal(mincore(area, 3 * page, is_mapped), 0);
    assert_memory_equal(is_mapped, "\1\0\1", 3);
    assert_memory_equal(copy, area, 3 * page);
    munmap(area, 3 * page);
}

static void descriptors_do_not_grow_with_processes(void **state)
{
    size_t before = count_descriptors(), bytes = 0;
    for (unsigned i = 0; i < 3 * MEMORY_OPEN_THREADS; i++) {
        pid_t child = start_idle_child();
        bytes += read_from(*state, child, &before, 1);
        end_child(child);
    }
    assert_int_equal(bytes, 3 * MEMORY_OPEN_THREADS);
    assert_in_range(count_descriptors(), before, before + 3 * (size_t)MEMORY_OPEN_THREADS);
}

static int with_queries(void **state)
{
    *state = NEW(struct process_memory);
    return 0;
}

static int without_queries(void **state)
{
    with_queries(state);
    ((struct process_memory *)*state)->takes_no_queries = true;
    return 0;
}

static int tear_down(void **state)
{
    process_memory_deinit(*state);
    free(*state);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pager_hears_only_of_the_programs_own_faults),
        cmocka_unit_test(untouched_pages_are_read_up_to_a_forbidden_one),
        cmocka_unit_test(the_neighbour_of_a_stack_stays_untouched),
        cmocka_unit_test(spared_pages_read_as_zeros_and_stay_untouched),
        cmocka_unit_test(a_drivers_mapping_is_not_read),
        cmocka_unit_test(the_new_program_is_read_after_an_exec),
        cmocka_unit_test(descriptors_do_not_grow_with_processes),
    };
    return cmocka_run_group_tests(tests, with_queries, tear_down) +
           cmocka_run_group_tests(tests, without_queries, tear_down);
}
