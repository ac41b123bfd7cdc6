/* A thread's registers, and which of them are unknown. */
#pragma once

#include "base/macros.h"

#include <sys/types.h>

/* In the order of their encoding. */
enum gpr {
    GPR_RAX,
    GPR_RCX,
    GPR_RDX,
    GPR_RBX,
    GPR_RSP,
    GPR_RBP,
    GPR_RSI,
    GPR_RDI,
    GPR_R8,
    GPR_R9,
    GPR_R10,
    GPR_R11,
    GPR_R12,
    GPR_R13,
    GPR_R14,
    GPR_R15,
    GPR_ZERO, /* always 0: stands for an absent base or index */
    GPR_FS_BASE,
    GPR_GS_BASE,
    GPR_COUNT,
};

enum {
    GPRS_GENERAL = (1 << GPR_ZERO) - 1 /* without the segment bases, which are often unknown for a whole trace */
};

enum {
    FLAG_CARRY = 0x1,
    FLAG_PARITY = 0x4,
    FLAG_ADJUST = 0x10,
    FLAG_ZERO = 0x40,
    FLAG_SIGN = 0x80,
    FLAG_DIRECTION = 0x400,
    FLAG_OVERFLOW = 0x800,
    FLAGS_STATUS = FLAG_CARRY | FLAG_PARITY | FLAG_ADJUST | FLAG_ZERO | FLAG_SIGN | FLAG_OVERFLOW,
};

enum {
    MXCSR_EXCEPTIONS = 0x3f, /* the sticky flags */
    MXCSR_DENORMALS_ARE_ZERO = 0x40,
    MXCSR_MASKS_SHIFT = 7,
    MXCSR_MASKS = MXCSR_EXCEPTIONS << MXCSR_MASKS_SHIFT,
    MXCSR_ROUNDING_SHIFT = 13,
    MXCSR_ROUNDING = 3 << MXCSR_ROUNDING_SHIFT,
    INITIAL_MXCSR = MXCSR_MASKS,
    INITIAL_X87_CONTROL = 0x37f,
    X87_CONTROL_WRITABLE = 0x1f3f,
    X87_CONTROL_ALWAYS_SET = 0x40,
};

enum {
    VECTOR_REGISTERS = 32,
    VECTOR_BYTES = 64,
    MASK_REGISTERS = 8
};

union lanes {
    uint8_t u8[64];
    int8_t i8[64];
    uint16_t u16[32];
    int16_t i16[32];
    uint32_t u32[16];
    int32_t i32[16];
    uint64_t u64[8];
    int64_t i64[8];
    float f32[16];
    double f64[8];
};

/* As fnsave writes it. */
struct x87_image {
    uint16_t control, unused_1, status, unused_2;
    uint16_t tags; /* two bits for each register: 3 if it is empty */
    uint16_t last_instruction[9];
    uint8_t stack[8][10];
};

struct cpu_state {
    uint64_t gprs[GPR_COUNT];
    uint64_t rip;
    uint32_t flags;
    uint32_t unknown_gprs, unknown_flags, unknown_masks; /* a bit for each */
    uint64_t masks[MASK_REGISTERS];
    uint32_t mxcsr;
    uint16_t x87_control;
    bool unknown_controls;   /* these two */
    bool unknown_exceptions; /* just the MXCSR_EXCEPTIONS */
    bool unknown_x87;
    bool x87_hides_values;   /* the stack may hold more than x87 shows, and its status may differ */
    bool x87_has_conditions; /* but its condition codes are the trace's own */
    struct x87_image x87;    /* its control word is not used */
    uint64_t unknown_vector_bytes[VECTOR_REGISTERS];
    union lanes vectors[VECTOR_REGISTERS];
};

/* Reads a thread in a ptrace stop. False if it is gone, or does not run x86-64 code. */
bool cpu_state_read(struct cpu_state *cpu, pid_t thread);
/* Makes unknown all that a perf sample lacks. It has only rip, the flags and the general registers. */
void cpu_state_forget_unsampled(struct cpu_state *cpu);
