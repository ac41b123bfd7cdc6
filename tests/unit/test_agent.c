/* The parts of the agent that a live test cannot reach: whole machines, and the cgroup names of real systems. */
#include "base/file.h"
#include "binary/binary.h"
#include "fleet/agent/gatherer.h"
#include "fleet/agent/rates.h"
#include "fleet/store/keys.h"
#include "tests/support/testing.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#define POD "0f3c1a52-7d1e-4c0b-9a77-5b2e8c6d4f10"
#define POD_IN_SLICE "0f3c1a52_7d1e_4c0b_9a77_5b2e8c6d4f10"
#define OTHER_POD "6b1d9e04-22aa-4f3c-8d15-c07e3a9b5d21"
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void test_cgroup_labels(void **state)
{
    (void)state;
    static const char *const cases[][4] = {
        {"0::/system.slice/search.service\n", "search.service", "", ""},
        {"0::/user.slice/user-1.slice/user@1.service/app.slice/a:b.service/worker\n", "a:b.service", "", ""},
        {"0::/system.slice/docker-" ID ".scope\n", "", "", ID},
        {"0::/machine.slice/libpod-" ID ".scope/container\n", "", "", ID},
        {"0::/kubepods/burstable/pod" POD "/" ID "\n", "", POD, ID},
        {"0::/../../kubepods-besteffort-pod" POD_IN_SLICE ".slice/crio-" ID ".scope\n", "", POD, ID},
        {"0::/system.slice/c.service/kubepods-pod" POD_IN_SLICE ".slice:cri-containerd:" ID "\n", "c.service", POD, ID},
        {"0::/kubepods/pod" POD "/" ID "/pod" OTHER_POD "\n", "", POD, ID},
        {"0::/docker/" ID "/pod" OTHER_POD "\n", "", "", ID},
        {"7:perf_event:/docker/" ID "\n1:name=systemd:/a.service\n0::/b.service\n", "", "", ID},
        {"0::/podman.slice/pod1/\xff.service\n", "", "", ""},
        {"", "", "", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        CLEANUP(interner_deinit) struct interner strings = {0};
        AUTO_VECTOR label_list labels = {0};
        labels_add_cgroup(&labels, cases[i][0], &strings);
        assert_string_equal(key_label(&labels, "unit"), cases[i][1]);
        assert_string_equal(key_label(&labels, "pod"), cases[i][2]);
        assert_string_equal(key_label(&labels, "container"), cases[i][3]);
    }
}

static void test_upload_rules(void **state)
{
    (void)state;
    const char *globs[] = {"/opt/*", "libz.so*"};
    struct upload_rules targets = {.takes_targets = true}, machine = {.globs = {globs, 2, 2}};
    static const struct {
        const char *path;
        bool of_targets, of_machine;
    } cases[] = {
        {"/usr/bin/nginx", true, false},
        {"/opt/a/b/search (deleted)", true, true},
        {"/usr/local/lib/libown.so", true, false},
        {"/usr/lib/search/plugin.so", true, false},
        {"/usr/lib/x86_64-linux-gnu/libc.so.6", false, false},
        {"/lib/aarch64-linux-gnu/libz.so.1 (deleted)", false, true},
        {"/usr/libexec/own.so", true, false},
        {"/usr/lib64/glibc-hwcaps/x86-64-v3/libm.so.6", false, false},
        {"/usr/lib64/libstdc++.so.6", false, false},
        {"/lib/ld-musl-x86_64.so.1", false, false},
        {"/memfd:search (deleted)", true, false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_equal(upload_rules_take(&targets, cases[i].path), cases[i].of_targets);
        assert_int_equal(upload_rules_take(&machine, cases[i].path), cases[i].of_machine);
    }
}

static void test_rates_of_branch_hardware(void **state)
{
    (void)state;
    CLEANUP(event_plan_deinit) struct event_plan plan = {0}, dense = {0};
    VECTOR_PUSH(&plan.events, (struct planned_event){.attr = {.type = PERF_TYPE_RAW, .sample_period = 100003}});
    rates_fit_overhead(&plan, 1);
    rates_add_clock(&plan);
    rates_multiply(&plan, 4, &dense);
    assert_in_range(plan.events.items[0].attr.sample_period, 1500000, 1700000);
    assert_in_range(dense.events.items[0].attr.sample_period, 375000, 425000);
    assert_int_equal(dense.events.count, 2);
    assert_string_equal(dense.events.items[1].name, WINDOW_CLOCK_NAME);
}

/* Above any PID that a kernel gives. */
enum {
    FIRST_PID = 5000000
};

static void send(struct record_sink sink, uint32_t type, uint16_t misc, struct buffer *body)
{
    CLEANUP(buffer_deinit) struct buffer record = {0};
    struct perf_event_header header = {type, misc, (uint16_t)(sizeof header + body->count)};
    buffer_append(&record, &header, sizeof header);
    buffer_append(&record, body->items, body->count);
    assert_ok(sink.record(sink.context, (const void *)record.items));
    buffer_deinit(body);
}

static void append_origin(struct buffer *body, uint32_t pid, uint64_t time)
{
    buffer_u32(body, pid);
    buffer_u32(body, pid);
    buffer_u64(body, time);
}

static void send_mapping(struct record_sink sink, uint32_t pid, const char *path, uint64_t time)
{
    AUTO_CLOSE int descriptor = open(path, O_RDONLY | O_CLOEXEC);
    struct build_id id = binary_read_build_id_from(descriptor);
    struct mmap2_record mapping = {.pid = pid, .tid = pid, .start = 0x1000, .length = 0x1000, .protection = PROT_EXEC};
    mmap2_set_build_id(&mapping, &id);
    struct buffer body = {0};
    buffer_append(&body, &mapping.pid, sizeof mapping - sizeof mapping.header);
    buffer_string(&body, path);
    buffer_zeros(&body, -body.count % 8);
    append_origin(&body, pid, time);
    send(sink, PERF_RECORD_MMAP2, mapping.header.misc | PERF_RECORD_MISC_USER, &body);
}

static void send_sample(struct record_sink sink, uint32_t pid, uint64_t time)
{
    struct buffer body = {0};
    buffer_u64(&body, 0x1100);
    append_origin(&body, pid, time);
    send(sink, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, &body);
}

static void send_fork(struct record_sink sink, uint32_t pid, uint32_t parent, uint64_t time)
{
    struct buffer body = {0};
    buffer_append(&body, (uint32_t[]){pid, parent, pid, parent}, 4 * sizeof pid);
    buffer_u64(&body, time);
    append_origin(&body, parent, time);
    send(sink, PERF_RECORD_FORK, 0, &body);
}

static bool note_offer(void *context, struct offered_binary binary)
{
    VECTOR_PUSH((string_vector *)context, string_copy(binary.path));
    close(binary.descriptor);
    close_descriptor_at(&binary.root);
    return true;
}

static void place_process(const char *proc, int pid, const char *listing)
{
    AUTO_FREE char *folder = string_format("%s/%d", proc, pid);
    AUTO_FREE char *path = string_format("%s/cgroup", folder);
    mkdir(folder, 0700);
    if (listing)
        assert_ok(file_write_atomically(path, listing, strlen(listing)));
    else
        assert_true(unlink(path) == 0 && rmdir(folder) == 0);
}

static void check_entry(const struct counts_file *file, size_t index, const char *unit, uint64_t samples)
{
    CLEANUP(counts_deinit) struct counts counts = {0};
    struct counts_sum *sum = counts_sum_create(&(struct counts_sum_options){0});
    assert_ok(counts_sum_add(sum, file, &file->entries.items[index], 1));
    counts_sum_finish(sum, &counts);
    counts_sum_destroy(sum);
    assert_string_equal(key_label(&file->entries.items[index].labels, "unit"), unit);
    assert_int_equal(counts.samples, samples);
    assert_int_equal(counts.dropped[DROP_UNMAPPED_SAMPLE], 0);
    assert_int_equal(counts.series.items[0]->cpu_time, samples * 1000);
}

static void test_replay_of_a_whole_machine(void **state)
{
    (void)state;
    char proc[] = "/tmp/hotfeed-proc-XXXXXX";
    assert_non_null(mkdtemp(proc));
    place_process(proc, FIRST_PID, "0::/system.slice/a.service\n");
    place_process(proc, FIRST_PID + 1, "0::/system.slice/b.service\n");
    CLEANUP(string_vector_deinit) string_vector offered = {0};
    const char *globs[] = {"env"};
    struct label common[] = {{"host", "h"}, {"service", "machine"}};
    CLEANUP(gatherer_deinit)
    struct gatherer gatherer = {
        .members = {.common = &(label_list){common, 2, 2}, .proc = proc},
        .files = {.rules.globs = {globs, 1, 1}, .offer = note_offer, .context = &offered},
    };
    struct record_sink sink = gatherer_sink(&gatherer);
    struct live_event event = {.name = "cpu-clock",
                               .attr = {.type = PERF_TYPE_SOFTWARE,
                                        .sample_period = 1000,
                                        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
                                        .sample_id_all = 1}};
    assert_ok(sink.begin(sink.context, &event, 1));
    send_mapping(sink, FIRST_PID, "/usr/bin/env", 0);
    send_sample(sink, FIRST_PID, 10);
    /* One CPU's sample comes a round before another's mapping. */
    send_sample(sink, FIRST_PID + 1, 30);
    assert_ok(sink.round(sink.context));
    send_mapping(sink, FIRST_PID + 1, "/bin/sh", 20);
    /* A child that has gone before it could be looked up, and that /proc described while its fork waited. */
    send_fork(sink, FIRST_PID + 2, FIRST_PID + 1, 40);
    send_sample(sink, FIRST_PID + 2, 50);
    send_mapping(sink, FIRST_PID + 2, "/usr/bin/env", 0);
    send_sample(sink, FIRST_PID + 2, 60);
    gatherer_drain(&gatherer);

    window_objects objects = {0};
    gatherer_close_window(&gatherer, HOUR_NS, 2 * HOUR_NS, &objects);
    assert_int_equal(offered.count, 1);
    assert_string_equal(offered.items[0], "/usr/bin/env");
    assert_int_equal(objects.count, 1);
    CLEANUP(counts_file_deinit) struct counts_file file = {0};
    assert_ok(
        counts_file_open(&file, "window", (struct byte_span){objects.items->bytes.items, objects.items->bytes.count}));
    assert_int_equal(file.entries.count, 2);
    check_entry(&file, 0, "a.service", 1);
    check_entry(&file, 1, "b.service", 3);

    /* Nothing is kept of processes that have gone, and an idle window is no object. */
    gatherer_close_window(&gatherer, 2 * HOUR_NS, 3 * HOUR_NS, &objects);
    assert_int_equal(objects.count, 1);
    assert_int_equal(gatherer.processes.by_pid.count + gatherer.processes.modules.modules.count, 0);
    assert_int_equal(gatherer.members.by_pid.count + gatherer.members.groups.count, 0);

    /* A process whose mappings could not be read. */
    assert_int_equal(gatherer.unplaced, 0);
    send_sample(sink, FIRST_PID, 70);
    gatherer_drain(&gatherer);
    gatherer_close_window(&gatherer, 3 * HOUR_NS, 4 * HOUR_NS, &objects);
    assert_int_equal(gatherer.unplaced, 1);
    VECTOR_EACH(object, &objects)
        window_object_deinit(object);
    VECTOR_DEINIT(&objects);
    place_process(proc, FIRST_PID, NULL);
    place_process(proc, FIRST_PID + 1, NULL);
    rmdir(proc);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_cgroup_labels),
        cmocka_unit_test(test_upload_rules),
        cmocka_unit_test(test_rates_of_branch_hardware),
        cmocka_unit_test(test_replay_of_a_whole_machine),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
