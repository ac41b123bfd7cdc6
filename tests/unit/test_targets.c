/* What would be opened for each kind of target, without opening it. */
#include "base/file.h"
#include "collect/live/cgroup.h"
#include "collect/live/layout.h"
#include "tests/support/testing.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const struct kernel_abilities new_kernel = {true, true, true};

static struct planned_event event_on(const char *name, size_t first_cpu, size_t last_cpu)
{
    struct planned_event event = {.some_cpus = true};
    snprintf(event.name, sizeof event.name, "%s", name);
    for (size_t cpu = first_cpu; cpu <= last_cpu; cpu++)
        CPU_SET(cpu, &event.cpus);
    return event;
}

/* Each placement is written as CPU:EVENT, with * if it reports mappings and tasks, and < before its leader's place. */
static void assert_layout(const struct event_plan *plan, const char *online, const char *wanted, const char *expected)
{
    struct target target = {.kind = TARGET_CPUS};
    assert_ok(target_choose_cpus(&target, online, wanted));
    CLEANUP(layout_deinit) struct layout layout;
    assert_ok(layout_init(&layout, plan, &target, new_kernel));
    CLEANUP(buffer_deinit) struct buffer text = {0};
    VECTOR_EACH(placement, &layout.placements) {
        const struct perf_event_attr *attr = &placement->attr;
        assert_true(!attr->inherit && !attr->enable_on_exec && attr->sample_type & PERF_SAMPLE_CPU);
        assert_true(attr->mmap2 == attr->comm && attr->mmap2 == attr->task && attr->mmap2 == attr->build_id);
        buffer_format(&text, "%zu:%s%s", placement->cpu, layout.events.items[placement->event].name,
                      attr->mmap2 ? "*" : "");
        if (&layout.placements.items[placement->leader] != placement)
            buffer_format(&text, "<%zu", placement->leader);
        buffer_text(&text, " ");
    }
    assert_string_equal(buffer_as_string(&text), expected);
}

static void every_online_cpu_reports_mappings_once(void **state)
{
    (void)state;
    struct planned_event plain[] = {{.name = "branches"}, {.name = "cycles"}};
    struct event_plan plan = {.events = {plain, 2, 2}};
    assert_layout(&plan, "0,2\n", NULL, "0:branches* 0:cycles 2:branches* 2:cycles ");
    assert_layout(&plan, "0-2\n", "1", "0:dummy:u* 1:branches* 1:cycles 2:dummy:u* ");

    struct planned_event hybrid[] = {event_on("core", 0, 1), event_on("atom", 2, 3), {.name = "clock"}};
    plan = (struct event_plan){.events = {hybrid, 3, 3}};
    assert_layout(&plan, "1-2", NULL, "1:core* 1:clock 2:atom* 2:clock ");
    plan.events.count = 2;
    assert_layout(&plan, "0-3", "2-3", "0:dummy:u* 1:dummy:u* 2:atom* 3:atom* ");

    struct planned_event grouped[] = {
        event_on("core", 0, 0), event_on("atom", 1, 1), {.name = "alone"}, {.name = "clock"}};
    grouped[0].group = grouped[1].group = grouped[3].group = 1;
    assert_layout(&(struct event_plan){.events = {grouped, 4, 4}}, "0-2", NULL,
                  "0:core* 0:alone 0:clock<0 1:atom* 1:alone 1:clock<3 2:alone* 2:clock ");

    plan.events.count = 1;
    struct target target = {.kind = TARGET_CPUS};
    assert_ok(target_choose_cpus(&target, "0-3", "3"));
    CLEANUP(layout_deinit) struct layout layout;
    assert_fails_with(layout_init(&layout, &plan, &target, new_kernel), "none of the events");
}

static void an_old_kernel_is_asked_for_nothing_new(void **state)
{
    (void)state;
    struct event_plan plan = {.events = {&(struct planned_event){.name = "clock"}, 1, 1}};
    struct target target = {.kind = TARGET_COMMAND};
    assert_ok(target_choose_cpus(&target, "0", NULL));
    CLEANUP(layout_deinit) struct layout layout;
    assert_ok(layout_init(&layout, &plan, &target, (struct kernel_abilities){0}));
    const struct perf_event_attr *attr = &layout.placements.items[0].attr;
    assert_true(attr->mmap2 && attr->inherit && attr->enable_on_exec);
    assert_false(attr->build_id || attr->use_clockid || attr->read_format);
}

static void bad_requests_are_refused(void **state)
{
    (void)state;
    static const char *const lists[] = {"", "1,", ",1", "3-1", "1-", "-1", "1 2", "x", "1024", "99999999999999999999"};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        assert_fails_with(target_request_check(&(struct target_request){.cpus = lists[i]}), "not a list of CPUs");
    assert_fails_with(target_choose_cpus(&(struct target){0}, "0-1,4\n", "1-2"), "CPU 2 is not online");
    struct target_request request = {.all_cpus = true};
    assert_int_equal(target_request_kind(&request), TARGET_CPUS);
    request.pids = (string_list){(const char *[]){"1"}, 1, 1};
    assert_fails_with(target_request_check(&request), "exclude each other");
}

static void the_version_1_hierarchy_comes_first(void **state)
{
    (void)state;
    char root[] = "/tmp/hotfeed-cgroups-XXXXXX";
    assert_non_null(mkdtemp(root));
    AUTO_FREE char *mounts = string_format("%s/mounts", root), *group = string_format("%s/web", root);
    AUTO_FREE char *members = string_format("%s/cgroup.procs", group);
    AUTO_FREE char *table = string_format("cgroup2 /absent cgroup2 rw 0 0\ncgroup %s cgroup rw,perf_event 0 0\n"
                                          "cgroup /absent cgroup rw,cpu 0 0\n",
                                          root);
    assert_int_equal(mkdir(group, 0700), 0);
    assert_ok(file_write_atomically(mounts, table, strlen(table)));
    assert_ok(file_write_atomically(members, "7\n0\n12\n", 7));

    AUTO_FREE char *found = NULL;
    assert_fails_with(cgroup_find(mounts, "db", &found), "no cgroup db");
    assert_fails_with(cgroup_find("/dev/null", "web", &found), "is mounted");
    assert_ok(cgroup_find(mounts, "/web", &found));
    assert_string_equal(found, group);
    CLEANUP(u64_vector_deinit) u64_vector pids = {0};
    cgroup_list_processes(root, &pids);
    assert_int_equal(pids.count, 2);
    assert_memory_equal(pids.items, ((uint64_t[]){7, 12}), 2 * sizeof(uint64_t));
    assert_int_equal(unlink(members) | rmdir(group) | unlink(mounts) | rmdir(root), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_online_cpu_reports_mappings_once),
        cmocka_unit_test(an_old_kernel_is_asked_for_nothing_new),
        cmocka_unit_test(bad_requests_are_refused),
        cmocka_unit_test(the_version_1_hierarchy_comes_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
