#include "collect/lookahead/cpu_state.h"

#include <cpuid.h>
#include <elf.h>
#include <pthread.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

enum {
    USER_64_BIT_CODE_SEGMENT = 0x33,
    XSAVE_LEAF = 0xd,
    XSAVE_MOST_BYTES = 4096
};

/* The parts of an XSAVE area, by their bit in its header. */
enum component {
    COMPONENT_YMM = 2,
    COMPONENT_MASKS = 5,
    COMPONENT_ZMM_UPPER = 6,
    COMPONENT_ZMM_16_TO_31 = 7,
    COMPONENT_COUNT
};

/* The offsets differ between makers, so the CPU is asked: once, since CPUID is slow in a virtual machine. */
static unsigned component_offsets[COMPONENT_COUNT];
static size_t area_size = sizeof(struct user_fpregs_struct);

static void find_components(void)
{
    for (unsigned component = COMPONENT_YMM; component < COMPONENT_COUNT; component++) {
        unsigned size, offset, unused;
        if (__get_cpuid_count(XSAVE_LEAF, component, &size, &offset, &unused, &unused) && size &&
            offset + size <= XSAVE_MOST_BYTES) {
            component_offsets[component] = offset;
            area_size = MAX_OF(area_size, offset + size);
        }
    }
}

/* A component that the area does not mark as in use is all zeros. */
static void copy_component(const struct iovec *area, enum component component, void *first, size_t size, size_t count,
                           size_t stride)
{
    const uint8_t *bytes = area->iov_base;
    size_t offset = component_offsets[component];
    if (!offset || offset + size * count > area->iov_len ||
        !(bytes[sizeof(struct user_fpregs_struct)] >> component & 1))
        return;
    for (size_t i = 0; i < count; i++)
        memcpy((uint8_t *)first + i * stride, bytes + offset + i * size, size);
}

static bool read_vector_state(struct cpu_state *cpu, pid_t thread)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_components);
    union {
        struct user_fpregs_struct legacy;
        uint8_t bytes[XSAVE_MOST_BYTES];
    } saved;
    struct iovec area = {&saved, area_size};
    if (ptrace(PTRACE_GETREGSET, thread, (void *)NT_X86_XSTATE, &area) != 0) {
        area.iov_len = 0;
        if (ptrace(PTRACE_GETFPREGS, thread, NULL, &saved.legacy) != 0)
            return false;
    }
    cpu->mxcsr = saved.legacy.mxcsr;
    cpu->x87_control = saved.legacy.cwd;
    cpu->x87.status = saved.legacy.swd;
    for (size_t i = 0; i < 8; i++) {
        cpu->x87.tags |= (uint16_t)(saved.legacy.ftw >> i & 1 ? 0 : 3 << 2 * i);
        memcpy(cpu->x87.stack[i], &saved.legacy.st_space[4 * i], sizeof cpu->x87.stack[i]);
    }
    for (size_t i = 0; i < 16; i++)
        memcpy(&cpu->vectors[i], &saved.legacy.xmm_space[4 * i], 16);
    copy_component(&area, COMPONENT_YMM, cpu->vectors[0].u8 + 16, 16, 16, VECTOR_BYTES);
    copy_component(&area, COMPONENT_ZMM_UPPER, cpu->vectors[0].u8 + 32, 32, 16, VECTOR_BYTES);
    copy_component(&area, COMPONENT_ZMM_16_TO_31, &cpu->vectors[16], VECTOR_BYTES, 16, VECTOR_BYTES);
    copy_component(&area, COMPONENT_MASKS, cpu->masks, sizeof cpu->masks, 1, 0);
    return true;
}

bool cpu_state_read(struct cpu_state *cpu, pid_t thread)
{
    struct user_regs_struct r;
    if (ptrace(PTRACE_GETREGS, thread, NULL, &r) != 0 || r.cs != USER_64_BIT_CODE_SEGMENT)
        return false;
    *cpu = (struct cpu_state){
        .gprs = {r.rax, r.rcx, r.rdx, r.rbx, r.rsp, r.rbp, r.rsi, r.rdi, r.r8, r.r9, r.r10, r.r11, r.r12, r.r13, r.r14,
                 r.r15, 0, r.fs_base, r.gs_base},
        .rip = r.rip,
        .flags = (uint32_t)r.eflags,
    };
    return read_vector_state(cpu, thread);
}

void cpu_state_forget_unsampled(struct cpu_state *cpu)
{
    cpu->gprs[GPR_ZERO] = 0;
    cpu->unknown_gprs = 1u << GPR_FS_BASE | 1u << GPR_GS_BASE;
    cpu->unknown_flags = 0;
    cpu->unknown_masks = (1u << MASK_REGISTERS) - 1;
    memset(cpu->unknown_vector_bytes, UINT8_MAX, sizeof cpu->unknown_vector_bytes);
    /* Few programs change the modes of floating point, and few branches tell. */
    cpu->mxcsr = INITIAL_MXCSR;
    cpu->x87_control = INITIAL_X87_CONTROL;
    cpu->unknown_controls = cpu->unknown_x87 = cpu->x87_has_conditions = false;
    cpu->unknown_exceptions = cpu->x87_hides_values = true;
    cpu->x87 = (struct x87_image){.tags = UINT16_MAX};
}
