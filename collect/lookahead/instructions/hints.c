/* Instructions that change nothing that a thread can read. */
#include "collect/lookahead/host_cpu.h"
#include "collect/lookahead/instructions/integer.h"

static void do_nothing(struct emulator *emulator, const struct operation *operation)
{
    (void)emulator, (void)operation;
}

static void rest(struct emulator *emulator, const struct operation *operation)
{
    pace_add_stall(&emulator->pace,
                   operation->mnemonic == ZYDIS_MNEMONIC_PAUSE ? host_cycles.pause : host_cycles.fence);
}

static void prefetch(struct emulator *emulator, const struct operation *operation)
{
    miss_model_prefetch(&emulator->pace.caches, load_address(emulator, operation));
}

/*
 * Without a shadow stack, rdssp is a nop, and programs zero its register first to learn that. With one, the register is
 * not ours to know; the thread's control block, at %fs:0x48 in glibc, says which it is.
 */
static void read_shadow_stack_pointer(struct emulator *emulator, const struct operation *operation)
{
    enum {
        FEATURES_OFFSET = 0x48,
        FEATURE_SHADOW_STACK = 2
    };
    uint32_t features;
    uint64_t address = emulator->cpu.gprs[GPR_FS_BASE] + FEATURES_OFFSET;
    if (emulator->cpu.unknown_gprs >> GPR_FS_BASE & 1 ||
        (memory_view_load(&emulator->memory, address, &features, sizeof features) == VIEW_KNOWN &&
         features & FEATURE_SHADOW_STACK)) {
        emulator->cpu.unknown_gprs |= 1u << operation->operands[0].number;
        emulator->unknown_source = operation->mnemonic;
    }
}

static void refuse(struct emulator *emulator, const struct operation *operation)
{
    (void)operation;
    emulator_end(emulator, TRACE_UNSUPPORTED);
}

/* With REX.B, AMD's CPUs run the bytes of pause as an exchange with r8. */
static bool refuse_rex_b(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    if (decoded->raw.rex.B)
        operation->run = refuse;
    return true;
}

const struct instruction_row hint_rows[] = {
    ROW(NOP, do_nothing),
    ROW(ENDBR32, do_nothing),
    ROW(ENDBR64, do_nothing),
    ROW(PAUSE, rest, .prepare = refuse_rex_b),
    ROW(LFENCE, do_nothing),
    ROW(MFENCE, rest),
    ROW(SFENCE, do_nothing),
    ROW(PREFETCH, prefetch),
    ROW(PREFETCHNTA, prefetch),
    ROW(PREFETCHT0, prefetch),
    ROW(PREFETCHT1, prefetch),
    ROW(PREFETCHT2, prefetch),
    ROW(PREFETCHW, prefetch),
    ROW(PREFETCHWT1, prefetch),
    ROW(RDSSPD, read_shadow_stack_pointer),
    ROW(RDSSPQ, read_shadow_stack_pointer),
    {0},
};
