/* The trap flag brings control back after one instruction, wherever that instruction goes. */
#include "tests/support/native_cpu.h"

#ifdef __x86_64__

#include <sched.h>
#include <signal.h>
#include <string.h>
#include <ucontext.h>

enum {
    FLAG_TRAP = 0x100
};

/* The assembly below knows these offsets. */
struct frame {
    union lanes vectors[VECTOR_REGISTERS]; /* 0 */
    uint64_t masks[MASK_REGISTERS];        /* 2048 */
    uint64_t gprs[16];                     /* 2112 */
    uint64_t rip, flags;                   /* 2240 */
    uint64_t host_stack, vector_size;      /* 2256 */
    uint32_t mxcsr, host_mxcsr;            /* 2272 */
    struct x87_image x87;                  /* 2280 */
};

void native_enter(struct frame *frame);
void native_leave(void);

// clang-format off
__asm__(
    ".pushsection .text\n"
    ".macro move_one load, instruction, register, offset\n"
    "  .if \\load\n \\instruction \\offset(%rdi), %\\register\n"
    "  .else\n \\instruction %\\register, \\offset(%rdi)\n .endif\n"
    ".endm\n"
    ".macro move_vectors load\n"
    "  cmpq $32, 2264(%rdi)\n jb 1f\n je 2f\n"
    "  .irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
    "    move_one \\load, vmovdqu64, zmm\\n, 64*\\n\n .endr\n"
    "  .irp n,0,1,2,3,4,5,6,7\n move_one \\load, kmovq, k\\n, 2048+8*\\n\n .endr\n jmp 3f\n"
    "1:\n .irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n move_one \\load, movdqu, xmm\\n, 64*\\n\n .endr\n jmp 3f\n"
    "2:\n .irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n move_one \\load, vmovdqu, ymm\\n, 64*\\n\n .endr\n"
    "3:\n"
    ".endm\n"
    ".globl native_enter, native_leave\n"
    "native_enter:\n"
    "  .irp r,rbx,rbp,r12,r13,r14,r15\n push %\\r\n .endr\n"
    "  mov %rsp, 2256(%rdi)\n stmxcsr 2276(%rdi)\n ldmxcsr 2272(%rdi)\n frstor 2280(%rdi)\n"
    "  move_vectors 1\n"
    "  mov %ss, %eax\n push %rax\n pushq 2144(%rdi)\n pushq 2248(%rdi)\n mov %cs, %eax\n push %rax\n pushq 2240(%rdi)\n"
    "  .irp n,8,9,10,11,12,13,14,15\n mov 2112+8*\\n(%rdi), %r\\n\n .endr\n"
    "  mov 2112(%rdi), %rax\n mov 2120(%rdi), %rcx\n mov 2128(%rdi), %rdx\n mov 2136(%rdi), %rbx\n"
    "  mov 2152(%rdi), %rbp\n mov 2160(%rdi), %rsi\n mov 2168(%rdi), %rdi\n"
    "  iretq\n"
    "native_leave:\n"
    "  move_vectors 0\n"
    "  stmxcsr 2272(%rdi)\n ldmxcsr 2276(%rdi)\n fnsave 2280(%rdi)\n"
    "  cmpq $32, 2264(%rdi)\n jb 4f\n vzeroupper\n"
    "4:\n .irp r,r15,r14,r13,r12,rbp,rbx\n pop %\\r\n .endr\n"
    "  ret\n"
    ".popsection\n");
// clang-format on

static struct frame frame;
static volatile sig_atomic_t running, raised, run_all_rounds;

static void on_signal(int number, siginfo_t *info, void *context)
{
    static const int order[] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP, REG_RSI, REG_RDI,
                                REG_R8,  REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    (void)info;
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    if (!running) {
        (void)signal(number, SIG_DFL); /* a crash of the test's own */
        return;
    }
    if (number == SIGTRAP && run_all_rounds && (uint64_t)registers[REG_RIP] == frame.rip)
        return;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        frame.gprs[i] = (uint64_t)registers[order[i]];
    frame.rip = (uint64_t)registers[REG_RIP];
    frame.flags = (uint64_t)registers[REG_EFL];
    registers[REG_RIP] = (greg_t)native_leave;
    registers[REG_RSP] = (greg_t)frame.host_stack;
    registers[REG_RDI] = (greg_t)&frame;
    registers[REG_EFL] = 0;
    raised = number == SIGTRAP ? 0 : number;
    running = false;
}

void native_cpu_init(void)
{
    static uint8_t stack[1 << 17];
    static const int numbers[] = {SIGTRAP, SIGILL, SIGSEGV, SIGBUS, SIGFPE};
    sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof stack}, NULL);
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        sigaction(numbers[i], &action, NULL);
}

void native_cpu_stay(void)
{
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET((size_t)sched_getcpu(), &here);
    (void)sched_setaffinity(0, sizeof here, &here);
}

unsigned native_vector_size(void)
{
    return __builtin_cpu_supports("avx512bw") ? 64 : __builtin_cpu_supports("avx") ? 32 : 16;
}

int native_cpu_step(struct cpu_state *cpu, bool repeats)
{
    memcpy(frame.vectors, cpu->vectors, sizeof frame.vectors);
    memcpy(frame.masks, cpu->masks, sizeof frame.masks);
    memcpy(frame.gprs, cpu->gprs, sizeof frame.gprs);
    frame.rip = cpu->rip;
    frame.flags = cpu->flags | FLAG_TRAP;
    frame.mxcsr = cpu->mxcsr;
    frame.x87 = cpu->x87;
    frame.x87.control = cpu->x87_control;
    frame.vector_size = native_vector_size();
    run_all_rounds = repeats;
    running = true;
    native_enter(&frame);
    memcpy(cpu->vectors, frame.vectors, sizeof frame.vectors);
    memcpy(cpu->masks, frame.masks, sizeof frame.masks);
    memcpy(cpu->gprs, frame.gprs, sizeof frame.gprs);
    cpu->rip = frame.rip;
    cpu->flags = (uint32_t)frame.flags;
    cpu->mxcsr = frame.mxcsr;
    cpu->x87 = frame.x87;
    cpu->x87_control = frame.x87.control;
    return raised;
}

#endif
