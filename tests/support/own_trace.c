#include "tests/support/testing.h"

#ifdef __x86_64__

#include "tests/support/own_trace.h"

#include <unistd.h>

enum {
    STACK_WORDS = 2048
};

void own_trace_begin(struct emulator *emulator, traced_function *function, uint64_t argument)
{
    static const uint8_t system_call[] = {0x0f, 0x05};
    static _Alignas(16) uint64_t stack[STACK_WORDS];
    static pid_t process;
    process = getpid();
    stack[STACK_WORDS - 1] = (uint64_t)system_call;
    struct cpu_state *cpu = &emulator->cpu;
    *cpu = (struct cpu_state){.rip = (uint64_t)function,
                              .gprs = {[GPR_RDI] = argument, [GPR_RSP] = (uint64_t)&stack[STACK_WORDS - 1]}};
    cpu_state_forget_unsampled(cpu);
    __asm__("mov %%fs:0, %0" : "=r"(cpu->gprs[GPR_FS_BASE]));
    cpu->unknown_gprs &= ~(1u << GPR_FS_BASE);
    emulator_begin(emulator, NULL, &process);
}

uint64_t own_trace_result(struct emulator *emulator, traced_function *function, uint64_t argument)
{
    own_trace_begin(emulator, function, argument);
    emulator_run(emulator, &(struct trace_limits){.branches = TRACE_MOST_BRANCHES});
    assert_int_equal(emulator->end, TRACE_SYSTEM_CALL);
    assert_false(emulator->cpu.unknown_gprs >> GPR_RAX & 1);
    return emulator->cpu.gprs[GPR_RAX];
}

int own_trace_set_up(void **state)
{
    *state = emulator_create();
    return 0;
}

int own_trace_tear_down(void **state)
{
    emulator_destroy(*state);
    return 0;
}

#endif
