#include "fleet/agent/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

struct rights {
    uint64_t effective, permitted, inheritable;
};

static struct rights read_rights(void)
{
    struct __user_cap_data_struct halves[2] = {0};
    syscall(SYS_capget, &(struct __user_cap_header_struct){.version = _LINUX_CAPABILITY_VERSION_3}, halves);
    return (struct rights){(uint64_t)halves[1].effective << 32 | halves[0].effective,
                           (uint64_t)halves[1].permitted << 32 | halves[0].permitted,
                           (uint64_t)halves[1].inheritable << 32 | halves[0].inheritable};
}

/* The kernel keeps as ambient only what is both permitted and inheritable. */
static bool write_rights(struct rights rights)
{
    struct __user_cap_data_struct halves[2];
    for (unsigned i = 0; i < COUNT_OF(halves); i++)
        halves[i] = (struct __user_cap_data_struct){(uint32_t)(rights.effective >> 32 * i),
                                                    (uint32_t)(rights.permitted >> 32 * i),
                                                    (uint32_t)(rights.inheritable >> 32 * i)};
    return syscall(SYS_capset, &(struct __user_cap_header_struct){.version = _LINUX_CAPABILITY_VERSION_3}, halves) == 0;
}

uint64_t confinement_rights(void)
{
    return read_rights().permitted;
}

bool confinement_suspend(uint64_t rights)
{
    struct rights now = read_rights();
    return write_rights((struct rights){now.permitted & ~rights, now.permitted, now.inheritable});
}

bool confinement_drop(uint64_t dropped, uint64_t kept)
{
    struct rights now = read_rights();
    return write_rights(
        (struct rights){now.effective & ~dropped, now.permitted & ~dropped, now.inheritable & ~(dropped | kept)});
}

#if defined(__x86_64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCHITECTURE AUDIT_ARCH_AARCH64
#endif

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define IF(test, value, step) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1), step
#define UNLESS(test, value, step) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 1, 0), step
#define ALLOW_CALL(name) IF(BPF_JEQ, SYS_##name, ALLOW)

bool confinement_limit_to_opening(void)
{
#ifdef OWN_ARCHITECTURE
    struct sock_filter steps[] = {
        /* Other calling conventions have other numbers. */
        LOAD(arch),
        UNLESS(BPF_JEQ, OWN_ARCHITECTURE, REFUSE),
        LOAD(nr),
        ALLOW_CALL(recvmsg),
        ALLOW_CALL(sendmsg),
        ALLOW_CALL(perf_event_open),
        ALLOW_CALL(read),
        ALLOW_CALL(pread64),
        ALLOW_CALL(fstat),
        ALLOW_CALL(newfstatat),
        ALLOW_CALL(close),
        ALLOW_CALL(brk),
        ALLOW_CALL(mmap),
        ALLOW_CALL(mremap),
        ALLOW_CALL(munmap),
        ALLOW_CALL(exit_group),
        UNLESS(BPF_JEQ, SYS_openat, REFUSE),
        LOAD(args[2]),
        IF(BPF_JSET, O_ACCMODE | O_CREAT | O_TRUNC, REFUSE),
        ALLOW,
    };
    return prctl(PR_SET_NO_NEW_PRIVS, 1UL, 0UL, 0UL, 0UL) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(steps), steps}) == 0;
#else
    errno = ENOSYS;
    return false;
#endif
}
