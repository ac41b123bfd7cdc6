/* Counting, on hand-made records. */
#include "lbr/counter.h"
#include "lbr/stacks.h"
#include "tests/support/testing.h"

#include <linux/perf_event.h>
#include <string.h>

#define KERNEL UINT64_C(0xffffffff81000000)
#define WRONG_PATH_FLAG (UINT64_C(1) << BRANCH_SPECULATION_SHIFT)
#define STACK(pid, ...)                                                                                                \
    add_stack(pid, (struct branch[]){__VA_ARGS__}, sizeof((struct branch[]){__VA_ARGS__}) / sizeof(struct branch))

static struct counter *counter;
static struct counts counts;
static struct recording_info info;
static struct event event;

static int set_up(void **state)
{
    (void)state;
    counter = counter_create(&(struct counts_request){0});
    event = (struct event){.name = "branches", .source = SOURCE_HARDWARE, .branch_filter = PERF_SAMPLE_BRANCH_ANY};
    VECTOR_PUSH(&info.events, &event);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    counter_destroy(counter);
    counts_deinit(&counts);
    VECTOR_DEINIT(&info.events);
    VECTOR_DEINIT(&info.build_ids);
    return 0;
}

/* Ends a recording and starts the next. */
static void finish(void)
{
    counter_finish(counter, &info, &counts);
    counter_destroy(counter);
    counter = counter_create(&(struct counts_request){0});
}

static void map(int32_t pid, uint64_t start, uint64_t length, uint64_t offset, const char *path)
{
    struct mapping mapping = {pid, pid, start, length, offset, path, .executable = true};
    counter_add(counter, &(struct record){.kind = RECORD_MAPPING, .mapping = mapping});
}

static void task(enum record_kind kind, int32_t pid, int32_t tid, int32_t parent)
{
    counter_add(counter, &(struct record){.kind = kind, .task = {pid, tid, parent, parent, "name"}});
}

static void add_sample(int32_t pid, uint64_t ip, const struct branch *stack, size_t depth)
{
    struct sample sample = {&event, pid, pid, .ip = ip, .period = 10, .branches = stack, .branch_count = depth};
    counter_add(counter, &(struct record){.kind = RECORD_SAMPLE, .sample = sample});
}

static void hit(int32_t pid, uint64_t ip)
{
    add_sample(pid, ip, NULL, 0);
}

static void add_stack(int32_t pid, const struct branch *stack, size_t depth)
{
    add_sample(pid, stack[0].to, stack, depth);
}

static const struct tally *tally_in(const struct counts *in, const char *path, const char *program)
{
    static const struct tally none;
    VECTOR_EACH(tally, &in->tallies)
        if (strcmp((*tally)->module->path, path) == 0 &&
            strcmp((*tally)->program ? (*tally)->program->path : "", program) == 0)
            return *tally;
    return &none;
}

static uint64_t hits(const char *path, const char *program, uint64_t place)
{
    const struct address_count *found = MAP_FIND(&tally_in(&counts, path, program)->addresses, place, 0);
    return found ? found->count : 0;
}

static uint64_t ranges(const char *path, uint64_t first, uint64_t last)
{
    const struct range_count *found = MAP_FIND(&tally_in(&counts, path, "/app")->ranges, first, last);
    return found ? found->count : 0;
}

static struct branch_count branches(const char *path, uint64_t from, uint64_t to)
{
    const struct branch_count *found = MAP_FIND(&tally_in(&counts, path, "/app")->branches, from, to);
    return found ? *found : (struct branch_count){0};
}

/* Places are addresses less 0x10000000 in /app, and less 0x70000000 in the library. */
static void map_app(void)
{
    map(1, 0x10001000, 0x400000, 0x1000, "/app");
    map(1, 0x70000000, 0x10000, 0, "/libc.so.6");
}

static void entries_give_branches_and_one_range_fewer(void **state)
{
    (void)state;
    map_app();
    for (int i = 0; i < 2; i++)
        STACK(1, {0x10001050, 0x10001000, BRANCH_MISPREDICTED | 7 << BRANCH_CYCLES_SHIFT}, {0x10001020, 0x10001040},
              {0x10001100, 0x10001020});
    finish();
    assert_int_equal(counts.ranges, 4);
    assert_int_equal(ranges("/app", 0x1040, 0x1050), 2);
    assert_int_equal(ranges("/app", 0x1020, 0x1020), 2);
    assert_int_equal(branches("/app", 0x1100, 0x1020).count, 2);
    assert_int_equal(branches("/app", 0x1050, 0x1000).mispredicted, 2);
    assert_int_equal(branches("/app", 0x1050, 0x1000).cycles, 14);
    const struct tally *tally = tally_in(&counts, "/app", "/app");
    assert_int_equal(tally->branches.count, 3);
    assert_int_equal(tally->range_total, 4);
    assert_int_equal(tally->period_sum, 20);
}

static void no_range_crosses_a_dropped_entry(void **state)
{
    (void)state;
    map_app();
    STACK(1, {0x10001050, 0x10001000}, {0, 0}, {0x10001020, 0x10001040});
    STACK(1, {0x10001050, 0x10001000}, {0x10001044, 0x10001048, WRONG_PATH_FLAG}, {0x10001020, 0x10001040});
    finish();
    assert_int_equal(counts.ranges, 0);
    assert_int_equal(counts.dropped[DROP_ZERO_ENTRY], 1);
    assert_int_equal(counts.dropped[DROP_WRONG_PATH], 1);
    assert_int_equal(branches("/app", 0x1020, 0x1040).count, 2);
    assert_int_equal(branches("/app", 0x1044, 0x1048).count, 0);
}

static void a_loop_is_no_doubled_entry(void **state)
{
    (void)state;
    map_app();
    STACK(1, {0x10001050, 0x10001000}, {0x10001050, 0x10001000}, {0x10001050, 0x10001000});
    STACK(1, {0x10001020, 0x10001040}, {0x10001020, 0x10001040}, {0x10001050, 0x10001000});
    finish();
    assert_int_equal(ranges("/app", 0x1000, 0x1050), 2);
    assert_int_equal(ranges("/app", 0x1000, 0x1020), 1);
    assert_int_equal(branches("/app", 0x1020, 0x1040).count, 2);
    assert_int_equal(counts.ranges, 4);
    assert_int_equal(counts.dropped[DROP_DOUBLED_RANGE], 1);
    assert_int_equal(counts.dropped[DROP_BACKWARD_RANGE], 0);
}

static void bad_ranges_leave_their_branches(void **state)
{
    (void)state;
    map_app();
    STACK(1, {0x10001010, 0x10001000}, {0x10001100, 0x10001020});
    STACK(1, {0x10101021, 0x10001000}, {0x10001100, 0x10001020});
    STACK(1, {0x10101020, 0x10001000}, {0x10001100, 0x10001020});
    STACK(1, {0x70000010, 0x10001000}, {0x10001100, 0x10001020});
    STACK(1, {0x50000000, 0x10001000}, {0x10001100, 0x10001020});
    STACK(1, {0x10001020, 0x10001040}, {0x10001020, 0x10001040});
    finish();
    for (enum drop_reason reason = DROP_UNMAPPED_RANGE; reason < DROP_REASON_COUNT; reason++) {
        assert_int_equal(counts_describe_drop(&counts, reason).count, 1);
        assert_int_equal(counts_describe_drop(&counts, reason).out_of, 6);
    }
    assert_int_equal(ranges("/app", 0x1020, 0x101020), 1);
    assert_int_equal(branches("/app", 0x1100, 0x1020).count, 5);
    assert_int_equal(branches("/app", PLACE_OUTSIDE, 0x1000).count, 2);
    assert_int_equal(branches("/libc.so.6", 0x10, PLACE_OUTSIDE).count, 1);
}

static void filtered_stacks_give_no_ranges(void **state)
{
    (void)state;
    map_app();
    event.branch_filter = PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER;
    STACK(1, {0x10001050, 0x10001100}, {0x10001020, 0x10001040});
    event.branch_filter = PERF_SAMPLE_BRANCH_ANY_CALL;
    STACK(1, {0x10001050, 0x10001100}, {0x10001050, 0x10001100}, {0x10001020, 0x10001040});
    finish();
    assert_int_equal(counts.ranges, 0);
    assert_int_equal(branches("/app", 0x1050, 0x1100).count, 2);
    assert_int_equal(branches("/app", 0x1020, 0x1040).count, 1);
}

static void a_mapping_replaces_what_it_overlaps(void **state)
{
    (void)state;
    map_app();
    STACK(1, {0x10002050, 0x10002000}, {0x10002050, 0x10002000});
    map(1, 0x10002000, 0x1000, 0x8000, "/plugin.so (deleted)");
    STACK(1, {0x10002050, 0x10002000}, {0x10002050, 0x10002000});
    hit(1, 0x10001fff);
    hit(1, 0x10003000);
    hit(1, 0x10401000);
    finish();
    assert_int_equal(ranges("/app", 0x2000, 0x2050), 1);
    assert_int_equal(ranges("/plugin.so", 0x8000, 0x8050), 1);
    assert_int_equal(hits("/app", "/app", 0x1fff), 1);
    assert_int_equal(hits("/app", "/app", 0x3000), 1);
    assert_int_equal(counts.dropped[DROP_UNMAPPED_SAMPLE], 1);
}

static void fork_copies_exec_clears_and_reuse_starts_afresh(void **state)
{
    (void)state;
    map_app();
    task(RECORD_FORK, 2, 2, 1);
    hit(2, 0x70000001);
    task(RECORD_EXEC, 2, 2, 0);
    map(2, 0x10001000, 0x1000, 0, "/tool");
    hit(2, 0x70000002);
    hit(2, 0x10001003);
    hit(1, 0x10001004);
    task(RECORD_EXIT, 2, 2, 0);
    hit(2, 0x10001005);
    task(RECORD_FORK, 2, 2, 99);
    hit(2, 0x10001006);
    finish();
    assert_int_equal(hits("/libc.so.6", "/app", 1), 1);
    assert_int_equal(hits("/tool", "/tool", 3), 1);
    assert_int_equal(hits("/app", "/app", 0x1004), 1);
    assert_int_equal(hits("/tool", "/tool", 5), 1);
    assert_int_equal(counts.dropped[DROP_UNMAPPED_SAMPLE], 2);
}

static void the_program_is_found_without_exec_records(void **state)
{
    (void)state;
    map(1, 0x7000, 0x1000, 0, "/lib/ld-linux-x86-64.so.2");
    map(1, 0x6000, 0x1000, 0, "[vdso]");
    map(1, 0x1000, 0x1000, 0, "/bin/taskset");
    map(1, 0x2000, 0x1000, 0, "/addon.node");
    hit(1, 0x7001);
    map(1, 0x3000, 0x1000, 0, "/app");
    map(1, 0x8000, 0x1000, 0, "/lib/ld-linux-x86-64.so.2");
    hit(1, 0x3002);
    task(RECORD_FORK, 2, 2, 1);
    map(2, 0x3000, 0x1000, 0, "/already-running");
    hit(2, 0x3003);
    finish();
    assert_int_equal(hits("/lib/ld-linux-x86-64.so.2", "/bin/taskset", 1), 1);
    assert_int_equal(hits("/app", "/app", 2), 1);
    assert_int_equal(hits("/already-running", "/already-running", 3), 1);
}

static void dead_processes_are_forgotten_but_not_one_with_threads(void **state)
{
    (void)state;
    struct processes processes = {0};
    struct mapping mapping = {1, 1, 0x1000, 0x1000, 0, "/app", .executable = true};
    processes_apply(&processes, &(struct record){RECORD_MAPPING, .mapping = mapping});
    processes_apply(&processes, &(struct record){RECORD_FORK, .task = {1, 2, 1, 1}});
    processes_apply(&processes, &(struct record){RECORD_EXIT, .task = {1, 1}});
    for (int32_t pid = 10; pid < 5000; pid++) {
        processes_apply(&processes, &(struct record){RECORD_FORK, .task = {pid, pid, 1, 2}});
        processes_apply(&processes, &(struct record){RECORD_EXIT, .task = {pid, pid}});
    }
    assert_int_equal(processes.by_pid.count, PROCESSES_KEPT_DEAD + 1);
    struct view view = processes_view(&processes, &(struct sample){.pid = 1, .tid = 2});
    assert_non_null(view_find(&view, 0x1000));
    processes_deinit(&processes);
}

static void the_kernel_is_shared_wherever_it_was_loaded(void **state)
{
    (void)state;
    VECTOR_PUSH(&info.build_ids, (struct path_build_id){"[kernel.kallsyms]", build_id_from("kernel", 6)});
    for (uint64_t slide = 0; slide <= 0x200000; slide += 0x200000) {
        map(PID_KERNEL, KERNEL + slide, 0x100000, KERNEL + slide, "[kernel.kallsyms]_text");
        map_app();
        hit(1, KERNEL + slide + 8);
        hit(77, KERNEL + slide + 9);
        finish();
    }
    assert_int_equal(hits("[kernel.kallsyms]_text", "/app", 8), 2);
    assert_int_equal(hits("[kernel.kallsyms]_text", "", 9), 2);
    assert_int_equal(counts.modules.items[0]->kind, MODULE_KERNEL);
    assert_int_equal(counts.modules.items[0]->build_id.size, 6);
}

static void samples_without_a_pid_see_the_latest_mapping(void **state)
{
    (void)state;
    map(5, 0x1000, 0x2000, 0, "/old");
    map(4, 0x1000, 0x1000, 0, "/app");
    hit(PID_UNKNOWN, 0x1001);
    hit(PID_UNKNOWN, 0x2002);
    map(6, 0x1000, 0x1000, 0, "/new");
    hit(PID_UNKNOWN, 0x1003);
    finish();
    assert_int_equal(hits("/app", "/app", 1), 1);
    assert_int_equal(hits("/old", "/old", 0x1002), 1);
    assert_int_equal(hits("/new", "/new", 3), 1);
}

static void addresses_are_places_only_if_nothing_is_ever_mapped(void **state)
{
    (void)state;
    STACK(1, {0x400050, 0x400000}, {0x400050, 0x400000});
    finish();
    STACK(1, {0x400050, 0x400000}, {0x400050, 0x400000});
    map_app();
    finish();
    assert_int_equal(counts.tallies.count, 1);
    assert_int_equal(counts.tallies.items[0]->module->kind, MODULE_UNMAPPED);
    assert_int_equal(counts.tallies.items[0]->ranges.items[0].first, 0x400000);
    assert_int_equal(counts.tallies.items[0]->range_total, 1);
    assert_int_equal(counts.dropped[DROP_UNMAPPED_SAMPLE], 1);
    assert_int_equal(counts.dropped[DROP_UNMAPPED_RANGE], 1);
}

static void identity_is_settled_at_the_end(void **state)
{
    (void)state;
    map(1, 0x1000, 0x1000, 0, "/app");
    map(2, 0x5000, 0x1000, 0, "/copy");
    hit(1, 0x1001);
    hit(2, 0x5001);
    event.name = "final";
    VECTOR_PUSH(&info.build_ids, (struct path_build_id){"/app", build_id_from("one", 3)});
    VECTOR_PUSH(&info.build_ids, (struct path_build_id){"/copy", build_id_from("one", 3)});
    finish();
    assert_int_equal(counts.modules.count, 1);
    assert_int_equal(hits("/app", "/app", 1), 2);
    assert_string_equal(counts.series.items[0]->event.name, "final");

    info.build_ids.items[0].build_id = build_id_from("two", 3);
    event.period = 1000;
    map(1, 0x1000, 0x1000, 0, "/app");
    hit(1, 0x1001);
    finish();
    assert_int_equal(counts.modules.count, 2);
    assert_int_equal(counts.series.count, 2);
}

/* Each part maps its processes at new addresses. The whole has enough distinct steps to fill the step table. */
static void add_random_samples(uint64_t seed, uint64_t split_one_in)
{
    uint64_t splits = seed, base = 0;
    for (int i = 0; i < 20000; i++) {
        if (!base || (split_one_in && random_next(&splits) % split_one_in == 0)) {
            finish();
            base += 0x1000000;
            for (int32_t pid = 1; pid <= 3; pid++) {
                map(pid, base, 0x400, 0, pid == 3 ? "/tool" : "/app");
                map(pid, base + 0x400, 0x100, 0x3000, "/libc.so.6");
            }
        }
        struct branch stack[32];
        for (size_t j = 0; j < COUNT_OF(stack); j++) {
            uint64_t bits = random_next(&seed), step = i % 2 ? 8 : 128;
            stack[j] = (struct branch){base + bits % 0x600 / step * step, base + (bits >> 16) % 0x600 / step * step,
                                       (bits >> 32) % 50 ? bits >> 48 : WRONG_PATH_FLAG};
        }
        add_stack(1 + i % 3, stack, 1 + random_next(&seed) % COUNT_OF(stack));
    }
    finish();
}

#define assert_same_map(a, b)                                                                                          \
    do {                                                                                                               \
        assert_int_equal((a).count, (b).count);                                                                        \
        assert_memory_equal((a).items, (b).items, (a).count * sizeof *(a).items);                                      \
    } while (0)

static void splitting_a_recording_keeps_the_sum(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 2; seed++) {
        add_random_samples(seed, 0);
        struct counts whole = counts;
        counts = (struct counts){0};
        add_random_samples(seed, 3000);
        assert_int_equal(whole.tallies.count, 4);
        assert_int_equal(counts.tallies.count, 4);
        assert_int_equal(counts.ranges, whole.ranges);
        assert_memory_equal(counts.dropped, whole.dropped, sizeof whole.dropped);
        uint64_t accounted = 0;
        VECTOR_EACH(each, &whole.tallies) {
            const struct tally *a = *each, *b = tally_in(&counts, a->module->path, a->program->path);
            assert_int_equal(a->samples, b->samples);
            assert_same_map(a->ranges, b->ranges);
            assert_same_map(a->branches, b->branches);
            assert_same_map(a->addresses, b->addresses);
            VECTOR_EACH(range, &a->ranges)
                accounted += range->count;
        }
        for (enum drop_reason reason = DROP_UNMAPPED_RANGE; reason < DROP_REASON_COUNT; reason++)
            accounted += whole.dropped[reason];
        assert_int_equal(accounted, whole.ranges);
        counts_deinit(&whole);
        counts_deinit(&counts);
    }
}

static void sparing_memory_keeps_every_count(void **state)
{
    (void)state;
    const uint64_t places = 10000, rounds = 3;
    counter_destroy(counter);
    counter = counter_create(&(struct counts_request){.spares_memory = true});
    map_app();
    for (uint64_t i = 0; i < places * rounds; i++) {
        uint64_t start = 0x10001000 + i % places * 32;
        STACK(1, {start + 8, start + 16, 0}, {0x10001004, start, 0});
    }
    finish();
    for (uint64_t start = 0x1000; start < 0x1000 + places * 32; start += 32) {
        assert_int_equal(ranges("/app", start, start + 8), rounds);
        assert_int_equal(branches("/app", start + 8, start + 16).count, rounds);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(entries_give_branches_and_one_range_fewer),
        TEST(no_range_crosses_a_dropped_entry),
        TEST(a_loop_is_no_doubled_entry),
        TEST(bad_ranges_leave_their_branches),
        TEST(filtered_stacks_give_no_ranges),
        TEST(a_mapping_replaces_what_it_overlaps),
        TEST(fork_copies_exec_clears_and_reuse_starts_afresh),
        TEST(the_program_is_found_without_exec_records),
        TEST(dead_processes_are_forgotten_but_not_one_with_threads),
        TEST(the_kernel_is_shared_wherever_it_was_loaded),
        TEST(samples_without_a_pid_see_the_latest_mapping),
        TEST(addresses_are_places_only_if_nothing_is_ever_mapped),
        TEST(identity_is_settled_at_the_end),
        TEST(sparing_memory_keeps_every_count),
        TEST(splitting_a_recording_keeps_the_sum),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
