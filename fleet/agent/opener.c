#include "fleet/agent/opener.h"

#include "base/file.h"
#include "base/text.h"
#include "base/thread.h"
#include "collect/live/command/forked.h"
#include "collect/live/layout.h"
#include "fleet/agent/confinement.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#define MEMORY_RIGHTS (RIGHT(CAP_SYS_PTRACE) | RIGHT(CAP_DAC_READ_SEARCH))
#define OPENING_RIGHTS (MEMORY_RIGHTS | RIGHT(CAP_PERFMON) | RIGHT(CAP_SYS_ADMIN))

/* An event's leader travels beside it. The answer is an errno, or 0 with a descriptor beside it. */
struct request {
    struct event_call event;
    char path[PATH_MAX]; /* empty for an event */
};

union descriptor_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

/* Capabilities belong to the process, so there is one of these. */
static struct forked opener;
static pthread_mutex_t asking;

static bool send_message(int socket, void *bytes, size_t size, int descriptor)
{
    union descriptor_room room = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size}, .msg_iovlen = 1};
    if (descriptor >= 0) {
        room.header = (struct cmsghdr){
            .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
        memcpy(room.bytes + CMSG_LEN(0), &descriptor, sizeof descriptor);
        message.msg_control = &room;
        message.msg_controllen = sizeof room;
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL)) == (ssize_t)size;
}

/* *descriptor is -1 if none came, or if this process has no room for it. */
static bool receive_message(int socket, void *bytes, size_t size, int *descriptor)
{
    union descriptor_room room = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){bytes, size},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = CMSG_LEN(sizeof *descriptor)};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    *descriptor = -1;
    if (room.header.cmsg_type == SCM_RIGHTS && room.header.cmsg_len == CMSG_LEN(sizeof *descriptor))
        memcpy(descriptor, room.bytes + CMSG_LEN(0), sizeof *descriptor);
    return received == (ssize_t)size;
}

static bool answer_request(int socket, const struct opener_rules *rules, pid_t agent)
{
    struct request request;
    AUTO_CLOSE int leader = -1;
    if (!receive_message(socket, &request, sizeof request, &leader))
        return false;
    request.event.leader = leader;
    request.path[sizeof request.path - 1] = 0;
    AUTO_CLOSE int opened =
        *request.path ? opener_rules_open_file(request.path) : opener_rules_open_event(rules, request.event, agent);
    /* Why a file was not opened would tell what a container holds. */
    int code = opened >= 0 ? 0 : *request.path ? EACCES : errno;
    return send_message(socket, &code, sizeof code, opened);
}

/* One of them may be a connection. */
static void close_inherited(int kept)
{
    CLEANUP(string_vector_deinit) string_vector names = folder_list("/proc/self/fd");
    VECTOR_EACH(name, &names) {
        int descriptor = (int)strtol(*name, NULL, 10);
        if (descriptor != kept)
            close(descriptor);
    }
}

static _Noreturn void run_opener(int socket, const struct opener_rules *rules, pid_t agent)
{
    /* A signal to the whole group or unit is for the agent, which still needs the opener while it finishes. */
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    close_inherited(socket);
    prctl(PR_SET_NAME, "hotfeed-opener");
    bool is_confined = confinement_drop(~OPENING_RIGHTS, OPENING_RIGHTS) && prctl(PR_SET_DUMPABLE, 0UL) == 0 &&
                       prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL) == 0 && confinement_limit_to_opening();
    int code = is_confined ? 0 : errno;
    /* This fails if the agent has ended already. */
    if (send_message(socket, &code, sizeof code, -1) && is_confined)
        while (answer_request(socket, rules, agent))
            continue;
    _exit(0);
}

static int ask(struct request *request, int leader)
{
    int code, descriptor = -1;
    {
        HOLD_LOCK(&asking);
        if (!send_message(opener.socket, request, sizeof *request, leader) ||
            !receive_message(opener.socket, &code, sizeof code, &descriptor))
            code = EPIPE;
    }
    errno = code || descriptor >= 0 ? code : EMFILE;
    return descriptor;
}

static int ask_for_file(const char *path)
{
    struct request request = {0};
    if (!text_starts_with(path, "/proc/") || strlen(path) >= sizeof request.path)
        return -1;
    memcpy(request.path, path, strlen(path));
    return ask(&request, -1);
}

static int ask_for_event(const struct event_call *call)
{
    return ask(&(struct request){.event = *call}, call->leader);
}

/* Debian's kernels, at a perf_event_paranoid of 3, take no other capability. */
static bool events_need_admin(uint64_t rights)
{
    if (!(rights & RIGHT(CAP_SYS_ADMIN)))
        return false;
    if (!(rights & RIGHT(CAP_PERFMON)) || !confinement_suspend(RIGHT(CAP_SYS_ADMIN)))
        return true;
    AUTO_CLOSE int event = event_open_on_self(layout_dummy_event().attr);
    return confinement_suspend(0) && event < 0;
}

static struct error *drop_rights(uint64_t dropped, uint64_t kept)
{
    if (confinement_drop(dropped, kept))
        return NULL;
    return error_detail(error_from_errno(errno, "cannot give up capabilities"),
                        "Allow capset: with systemd, SystemCallFilter=capset.");
}

static struct error *fork_opener(const struct opener_rules *rules)
{
    pid_t agent = getpid();
    TRY(forked_init(&opener));
    if (!opener.pid)
        run_opener(opener.socket, rules, agent);
    int code, none;
    if (!receive_message(opener.socket, &code, sizeof code, &none))
        code = EPIPE;
    if (code)
        return error_from_errno(code, "cannot confine the process that keeps the agent's capabilities");
    thread_lock_init(&asking);
    file_set_deputy(ask_for_file);
    event_set_deputy(ask_for_event);
    return NULL;
}

/* Call stacks are mended from memory only where that was granted, since they do without. */
static bool reads_memory(const struct opener_rules *rules, uint64_t rights)
{
    return rules->plan->source == SOURCE_SOFTWARE || (rules->call_chains && (rights & MEMORY_RIGHTS) == MEMORY_RIGHTS);
}

struct error *opener_start(const struct opener_rules *rules)
{
    uint64_t rights = confinement_rights() & OPENING_RIGHTS;
    if (geteuid() == 0 || !rights)
        return NULL;
    uint64_t kept = reads_memory(rules, rights) ? OPENING_RIGHTS & ~RIGHT(CAP_SYS_ADMIN) : 0;
    uint64_t needless = events_need_admin(rights) ? 0 : RIGHT(CAP_SYS_ADMIN);
    TRY(drop_rights(needless, 0));
    if (rights & ~needless & ~kept)
        TRY(fork_opener(rules));
    return drop_rights(OPENING_RIGHTS & ~kept, kept);
}

bool opener_was_started(void)
{
    return opener.pid;
}

struct error *opener_check(void)
{
    if (!opener.pid || poll(&(struct pollfd){.fd = opener.socket}, 1, 0) <= 0)
        return NULL;
    return error_detail(error_new("the process that keeps the agent's capabilities has ended"),
                        "Start the agent again.");
}

void opener_stop(void)
{
    file_set_deputy(NULL);
    event_set_deputy(NULL);
    forked_deinit(&opener);
}
