#include "fleet/agent/confinement.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define REFUSE_IF(test, value) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), REFUSE

enum {
    FIRST_X32_CALL = 0x40000000
};

static struct error *install_filter(void)
{
#ifdef OWN_ARCHITECTURE
    struct sock_filter steps[] = {
        /* Other calling conventions have other numbers. */
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCHITECTURE, 1, 0),
        REFUSE,
        LOAD(nr),
        REFUSE_IF(BPF_JGE, FIRST_X32_CALL),
        REFUSE_IF(BPF_JEQ, SYS_ptrace),
        REFUSE_IF(BPF_JEQ, SYS_process_vm_readv),
        REFUSE_IF(BPF_JEQ, SYS_process_vm_writev),
        REFUSE_IF(BPF_JEQ, SYS_pidfd_getfd),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps}) != 0)
        return error_from_errno(errno, "cannot give up the right to trace other processes");
    return NULL;
#else
    return error_detail(error_new("cannot give up the right to trace other processes on this architecture"),
                        "Run the agent without CAP_SYS_PTRACE.");
#endif
}

struct error *confinement_give_up_tracing(void)
{
    bool was_granted = prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_IS_SET, CAP_SYS_PTRACE, 0, 0) == 1;
    return was_granted && geteuid() != 0 && prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ? install_filter() : NULL;
}
