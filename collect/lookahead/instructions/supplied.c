/* Instructions that ask the world: see world.h. The recorder runs on the target's CPU, so it gets the same answers. */
#include "collect/lookahead/access.h"
#include "collect/lookahead/host_cpu.h"
#include "collect/lookahead/instructions/families.h"

#include <cpuid.h>

enum {
    XCR_IN_USE = 1,
    CPU_NUMBER_SEGMENT = 0x7b, /* Linux keeps the CPU's number in its limit */
};

/* What the instruction writes from here on is not what the thread itself will get. */
static void make_up(struct emulator *emulator, const struct operation *operation)
{
    if (emulator->world.is_withheld) {
        emulator->tainted = true;
        emulator->unknown_source = operation->mnemonic;
    }
}

static void write_halves(struct emulator *emulator, uint64_t value)
{
    write_gpr(emulator, GPR_RAX, 4, value);
    write_gpr(emulator, GPR_RDX, 4, value >> 32);
}

static uint32_t processor_id(void)
{
    unsigned id;
    __builtin_ia32_rdtscp(&id);
    return id;
}

/* Time passes at the thread's speed and not the interpreter's, or a loop that polls the clock would end too soon. */
static void read_clock(struct emulator *emulator, const struct operation *operation)
{
    if (operation->mnemonic == ZYDIS_MNEMONIC_RDTSCP)
        write_gpr(emulator, GPR_RCX, 4, processor_id());
    make_up(emulator, operation);
    pace_add_stall(&emulator->pace, 1); /* so that two readings in one block differ */
    write_halves(emulator, emulator->world.start_time + emulator_cycles(emulator));
}

static void read_processor_id(struct emulator *emulator, const struct operation *operation)
{
    write_operand(emulator, operation, 0, processor_id());
}

/* How the vDSO finds the CPU's number without rdpid. */
static void load_segment_limit(struct emulator *emulator, const struct operation *operation)
{
    uint32_t selector = (uint16_t)read_operand(emulator, operation, 1), limit = 0;
    bool is_valid;
    __asm__ volatile("lsl %2, %0" : "+r"(limit), "=@ccz"(is_valid) : "r"(selector));
    emulator->tainted |= selector != CPU_NUMBER_SEGMENT || !is_valid;
    write_flags(emulator, FLAG_ZERO, FLAG_ZERO, 0);
    write_operand(emulator, operation, 0, limit);
}

/* Like cpuid, it takes from tens of cycles to tens of thousands, by CPU and hypervisor. So it is timed. */
static void read_random(struct emulator *emulator, const struct operation *operation)
{
    uint64_t start = __builtin_ia32_rdtsc(), value;
    bool is_ready;
    if (operation->mnemonic == ZYDIS_MNEMONIC_RDSEED)
        __asm__ volatile("rdseed %0" : "=r"(value), "=@ccc"(is_ready));
    else
        __asm__ volatile("rdrand %0" : "=r"(value), "=@ccc"(is_ready));
    pace_add_stall(&emulator->pace, __builtin_ia32_rdtsc() - start);
    make_up(emulator, operation);
    write_flags(emulator, FLAGS_STATUS, is_ready ? FLAG_CARRY : 0, 0);
    write_operand(emulator, operation, 0, value);
}

static void identify(struct emulator *emulator, const struct operation *operation)
{
    (void)operation;
    unsigned leaf = (unsigned)read_gpr(emulator, GPR_RAX, 4), subleaf = (unsigned)read_gpr(emulator, GPR_RCX, 4);
    unsigned eax, ebx, ecx, edx;
    uint64_t start = __builtin_ia32_rdtsc();
    __cpuid_count(leaf, subleaf, eax, ebx, ecx, edx);
    pace_add_stall(&emulator->pace, __builtin_ia32_rdtsc() - start);
    write_halves(emulator, (uint64_t)edx << 32 | eax);
    write_gpr(emulator, GPR_RBX, 4, ebx);
    write_gpr(emulator, GPR_RCX, 4, ecx);
}

/* A CPU may report any enabled part as in use. */
static void read_enabled_parts(struct emulator *emulator, const struct operation *operation)
{
    uint64_t which = read_gpr(emulator, GPR_RCX, 4);
    if (!emulator->tainted && which > XCR_IN_USE) {
        emulator_end(emulator, TRACE_FAULT);
        return;
    }
    uint32_t low, high;
    __asm__("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    if (which == XCR_IN_USE)
        make_up(emulator, operation);
    write_halves(emulator, (uint64_t)high << 32 | low);
}

static void read_segment_base(struct emulator *emulator, const struct operation *operation)
{
    write_operand(emulator, operation, 0, read_gpr(emulator, operation->variant, 8));
}

static bool host_has(struct operation *operation, const ZydisDecodedInstruction *decoded)
{
    (void)operation;
    return host_cpu_has(decoded->meta.isa_set);
}

const struct instruction_row supplied_rows[] = {
    ROW(RDTSC, read_clock),
    ROW(RDTSCP, read_clock, .prepare = host_has),
    ROW(RDPID, read_processor_id, .prepare = host_has),
    ROW(LSL, load_segment_limit),
    ROW(RDRAND, read_random, .prepare = host_has),
    ROW(RDSEED, read_random, .prepare = host_has),
    ROW(CPUID, identify),
    ROW(XGETBV, read_enabled_parts, .prepare = host_has),
    ROW(RDFSBASE, read_segment_base, .variant = GPR_FS_BASE),
    ROW(RDGSBASE, read_segment_base, .variant = GPR_GS_BASE),
    {0},
};
