/* What the agent's opener gives and refuses. */
#include "base/file.h"
#include "collect/live/command/forked.h"
#include "collect/live/layout.h"
#include "collect/user_state.h"
#include "fleet/agent/confinement.h"
#include "fleet/agent/opener.h"
#include "tests/support/testing.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SERVICE_USER = 60001,
    AGENT_USER = 60002,
};

static const struct sample_file {
    const char *name, *section;
    uint16_t type; /* ET_NONE for text */
    bool is_mapped, is_given;
} sample_files[] = {
    {"library", ".text", ET_DYN, true, true},      {"unmapped", ".text", ET_DYN, false, false},
    {"debug", ".debug_info", ET_DYN, false, true}, {"dwo", ".debug_info.dwo", ET_REL, false, true},
    {"core", ".debug_info", ET_CORE, true, false}, {"text", "", ET_NONE, false, false},
    {"mapped-text", "", ET_NONE, true, false},
};

static void write_sample(const char *path, const struct sample_file *sample)
{
    struct image {
        Elf64_Ehdr header;
        Elf64_Shdr sections[2];
        char names[32];
    } image = {.header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                          .e_type = sample->type,
                          .e_shoff = offsetof(struct image, sections),
                          .e_shnum = 2,
                          .e_shstrndx = 1},
               .sections[1] = {.sh_name = 1, .sh_offset = offsetof(struct image, names)}};
    snprintf(image.names + 1, sizeof image.names - 1, "%s", sample->section);
    if (sample->type == ET_NONE)
        memset(&image, 'x', sizeof image);
    assert_ok(file_write_atomically(path, &image, sizeof image));
    assert_int_equal(chmod(path, 0644), 0);
    AUTO_CLOSE int file = open(path, O_RDONLY);
    assert_true(!sample->is_mapped || mmap(NULL, sizeof image, PROT_READ, MAP_PRIVATE, file, 0) != MAP_FAILED);
}

static bool become_agent(uint32_t rights)
{
    struct __user_cap_data_struct sets[2] = {{rights, rights, 0}};
    return prctl(PR_SET_KEEPCAPS, 1UL) == 0 && setuid(AGENT_USER) == 0 &&
           syscall(SYS_capset, &(struct __user_cap_header_struct){.version = _LINUX_CAPABILITY_VERSION_3}, sets) == 0;
}

static bool can_open(pid_t pid, const char *folder, const char *name)
{
    AUTO_FREE char *path = string_format("/proc/%d/%s/%s", pid, folder, name);
    AUTO_CLOSE int file = file_open_to_read(path);
    return file >= 0;
}

static bool can_read(pid_t pid, const char *name)
{
    AUTO_FREE char *path = string_format("/proc/%d/%s", pid, name);
    CLEANUP(buffer_deinit) struct buffer content = {0};
    return file_try_read(path, &content) && content.count;
}

/* Sends its answers in the order in which the test takes them. */
static _Noreturn void act_as_agent(int socket, pid_t service, const char *folder)
{
    struct opener_rules rules = {.plan = &(struct event_plan){.source = SOURCE_TIMER}, .target = &(struct target){0}};
    socket_send_number(socket, become_agent(RIGHT(CAP_SYS_PTRACE)) && !opener_start(&rules) && !confinement_rights());
    AUTO_FREE char *inside = string_format("root%s", folder);
    for (size_t i = 0; i < COUNT_OF(sample_files); i++)
        socket_send_number(socket, can_open(service, inside, sample_files[i].name));
    socket_send_number(socket, can_read(service, "maps"));
    socket_send_number(socket, can_open(service, inside, ".") || can_open(service, "root/dev", "null") ||
                                   can_open(service, "map_files/..", "maps") || can_read(service, "smaps"));
    socket_send_number(socket, !opener_check());
    opener_stop();
    _exit(0);
}

static void test_only_mappings_and_code_of_another_user_are_given(void **state)
{
    (void)state;
    const uint64_t needed = RIGHT(CAP_SYS_PTRACE) | RIGHT(CAP_SETUID);
    if ((confinement_rights() & needed) != needed)
        skip();
    char folder[] = "/tmp/hotfeed-opener-XXXXXX";
    assert_true(mkdtemp(folder) && chmod(folder, 0755) == 0);
    CLEANUP(string_vector_deinit) string_vector paths = {0};
    for (size_t i = 0; i < COUNT_OF(sample_files); i++) {
        VECTOR_PUSH(&paths, string_format("%s/%s", folder, sample_files[i].name));
        write_sample(paths.items[i], &sample_files[i]);
    }
    CLEANUP(forked_deinit) struct forked service = {0};
    CLEANUP(forked_deinit) struct forked agent = {0};
    assert_ok(forked_init(&service));
    if (!service.pid) {
        socket_send_number(service.socket, setuid(SERVICE_USER) == 0);
        _exit(socket_receive_number(service.socket));
    }
    assert_true(socket_receive_number(service.socket));
    assert_ok(forked_init(&agent));
    if (!agent.pid)
        act_as_agent(agent.socket, service.pid, folder);

    assert_true(socket_receive_number(agent.socket));
    for (size_t i = 0; i < COUNT_OF(sample_files); i++)
        if (socket_receive_number(agent.socket) != sample_files[i].is_given)
            fail_msg("the wrong answer for %s", sample_files[i].name);
    assert_true(socket_receive_number(agent.socket));
    assert_false(socket_receive_number(agent.socket));
    assert_true(socket_receive_number(agent.socket));
    socket_receive_number(agent.socket); /* until it has stopped its opener */
    VECTOR_EACH(path, &paths)
        unlink(*path);
    rmdir(folder);
}

static bool gives_event(const struct opener_rules *rules, struct perf_event_attr attr, int subject)
{
    AUTO_CLOSE int event = opener_rules_open_event(rules, (struct event_call){attr, subject, -1, -1, 0}, getpid());
    assert_true(event >= 0 || errno == EACCES);
    return event >= 0;
}

static void test_only_planned_events_are_given(void **state)
{
    (void)state;
    struct planned_event clock = layout_dummy_event();
    clock.attr.config = PERF_COUNT_SW_CPU_CLOCK;
    clock.attr.disabled = 1;
    AUTO_CLOSE int trial = event_open_on_self(clock.attr);
    if (trial < 0)
        skip();
    struct target target = {.kind = TARGET_PROCESSES};
    struct opener_rules rules = {.plan = &(struct event_plan){.source = SOURCE_TIMER, .events = {&clock, 1, 1}},
                                 .target = &target};
    struct perf_event_attr slower = clock.attr, other = clock.attr, kernel = clock.attr, stack = clock.attr;
    slower.sample_period = 1000000;
    other.config = PERF_COUNT_SW_PAGE_FAULTS;
    kernel.exclude_kernel = 0;
    user_state_request(&stack, 1);
    assert_true(gives_event(&rules, slower, getpid()));
    assert_false(gives_event(&rules, other, getpid()));
    assert_false(gives_event(&rules, kernel, getpid()));
    assert_false(gives_event(&rules, stack, getpid()));
    /* The kernel would call every process on every CPU invalid, so it is the rules that refuse this. */
    assert_false(gives_event(&rules, slower, -1));
    target.kind = TARGET_CGROUP;
    assert_false(gives_event(&rules, slower, getpid()));
    assert_true(gives_event(&rules, slower, 0));
}

static void test_the_filter_leaves_no_network_and_no_writing(void **state)
{
    (void)state;
    CLEANUP(forked_deinit) struct forked child = {0};
    assert_ok(forked_init(&child));
    if (!child.pid) {
        int holds = confinement_limit_to_opening() && open("/dev/null", O_RDONLY) >= 0 &&
                    open("/dev/null", O_WRONLY) < 0 && socket(AF_INET, SOCK_DGRAM, 0) < 0 && errno == EPERM;
        sendmsg(child.socket, &(struct msghdr){.msg_iov = &(struct iovec){&holds, sizeof holds}, .msg_iovlen = 1}, 0);
        _exit(0);
    }
    assert_true(socket_receive_number(child.socket));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_only_mappings_and_code_of_another_user_are_given),
        cmocka_unit_test(test_only_planned_events_are_given),
        cmocka_unit_test(test_the_filter_leaves_no_network_and_no_writing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
