#include "collect/lookahead/host_float.h"

enum {
    EXCEPTION_UNDERFLOW = 0x10,
    EXCEPTION_INEXACT = 0x20,
    IMMEDIATE_USES_MXCSR = 4,
    IMMEDIATE_SILENCES_INEXACT = 8,
};

static bool host_has(const ZydisDecodedInstruction *decoded)
{
    if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_EVEX)
        return __builtin_cpu_supports("avx512vl");
    /* Every CPU with FMA has F16C, for which older compilers have no test. */
    if (decoded->meta.isa_ext == ZYDIS_ISA_EXT_FMA || decoded->meta.isa_ext == ZYDIS_ISA_EXT_F16C)
        return __builtin_cpu_supports("fma");
    if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_VEX)
        return __builtin_cpu_supports("avx");
    return decoded->meta.isa_ext != ZYDIS_ISA_EXT_SSE4 || __builtin_cpu_supports("sse4.1");
}

bool float_prepare(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    if (decoded->avx.rounding.mode != ZYDIS_ROUNDING_MODE_INVALID)
        operation->rounding = (uint8_t)(decoded->avx.rounding.mode - ZYDIS_ROUNDING_MODE_RN + 1);
    if (operation->rounding || decoded->avx.has_sae)
        operation->silenced = MXCSR_EXCEPTIONS;
    return host_has(decoded);
}

bool float_prepare_rounding(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    bool possible = float_prepare(operation, decoded);
    if (!(operation->immediate & IMMEDIATE_USES_MXCSR))
        operation->rounding = (uint8_t)(operation->immediate % 4 + 1);
    if (operation->immediate & IMMEDIATE_SILENCES_INEXACT && decoded->mnemonic != ZYDIS_MNEMONIC_VCVTPS2PH)
        operation->silenced |= EXCEPTION_INEXACT;
    return possible;
}

static void set_host_mxcsr(uint32_t value)
{
    __asm__ volatile("ldmxcsr %0" : : "m"(value) : "memory");
}

static uint32_t trapping_exceptions(const struct cpu_state *cpu)
{
    return cpu->unknown_controls ? 0 : ~cpu->mxcsr >> MXCSR_MASKS_SHIFT & MXCSR_EXCEPTIONS;
}

void float_load_controls(struct emulator *emulator, const struct operation *operation)
{
    uint32_t value = (uint16_t)(emulator->cpu.mxcsr | MXCSR_MASKS) & ~trapping_exceptions(&emulator->cpu);
    if (operation->rounding)
        value = (value & ~(uint32_t)MXCSR_ROUNDING) | (operation->rounding - 1u) << MXCSR_ROUNDING_SHIFT;
    set_host_mxcsr(value);
}

void float_restore_controls(struct emulator *emulator, const struct operation *operation, uint32_t host)
{
    struct cpu_state *cpu = &emulator->cpu;
    uint32_t raised = host_mxcsr() & MXCSR_EXCEPTIONS & ~(uint32_t)operation->silenced;
    uint32_t trapping = trapping_exceptions(cpu);
    /* A trap on underflow also takes exact results, for which the host raised nothing. */
    if (trapping & EXCEPTION_UNDERFLOW || (trapping && emulator->tainted))
        emulator_end(emulator, TRACE_UNSUPPORTED);
    else if (raised & trapping)
        emulator_end(emulator, TRACE_FAULT);
    else
        cpu->mxcsr |= raised;
    /* The host keeps the target's flags, which no code here reads, so that the next instruction is a usual case. */
    set_host_mxcsr((host & ~(uint32_t)MXCSR_EXCEPTIONS) | (cpu->mxcsr & MXCSR_EXCEPTIONS));
}

union lanes float_run_lanes(struct emulator *emulator, const struct operation *operation,
                            const struct float_lanes *lanes)
{
    union lanes result = {0};
    uint64_t active = active_lanes(emulator, operation);
    uint32_t host = float_begin(emulator, operation);
    for (unsigned i = 0; i < lanes->count; i++) {
        if (!(active >> i & 1))
            continue;
        uint64_t a = lane_get(lanes->a, lanes->from_size, i),
                 b = lanes->b ? lane_get(lanes->b, lanes->from_size, i) : 0;
        uint64_t c = lanes->c ? lane_get(lanes->c, lanes->from_size, i) : operation->immediate;
        lane_set(&result, lanes->to_size, i, (i % 2 ? lanes->odd : lanes->even)(a, b, c));
    }
    float_end(emulator, operation, host);
    return result;
}
