/*
 * Runs a command under a seccomp filter against perf_event_open, or against another call instead:
 * deny_perf_events [--ptrace | --reading | --pinning] (ERRNO | kill) COMMAND...
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    unsigned call = SYS_perf_event_open;
    static const struct {
        const char *option;
        unsigned call;
    } others[] = {{"--ptrace", SYS_ptrace}, {"--reading", SYS_process_vm_readv}, {"--pinning", SYS_sched_setaffinity}};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (count > 1 && strcmp(arguments[1], others[i].option) == 0) {
            call = others[i].call;
            arguments++;
            count--;
        }
    if (count < 3)
        return 2;
    unsigned action = strcmp(arguments[1], "kill") == 0 ? SECCOMP_RET_KILL_PROCESS
                                                        : SECCOMP_RET_ERRNO | (unsigned)strtoul(arguments[1], NULL, 10);
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof *steps, steps};
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
        execv(arguments[2], arguments + 2);
    perror("deny_perf_events");
    return 125;
}
