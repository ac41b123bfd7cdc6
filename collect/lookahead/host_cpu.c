#include "collect/lookahead/host_cpu.h"

#include <cpuid.h>

/* The words of CPUID's answers, by leaf and register. */
enum word {
    BASIC_ECX,
    SEVEN_EBX,
    SEVEN_ECX,
    SEVEN_EDX,
    SEVEN_ONE_EAX,
    EXTENDED_ECX,
    EXTENDED_EDX,
    WORD_COUNT
};

enum vectors {
    SSE,
    AVX,
    AVX512
};

/* The decoder numbers the widths of one set in a row. */
static const struct feature {
    ZydisISASet first, last;
    enum word word;
    unsigned bit;
    enum vectors vectors;
} features[] = {
#define ONE(set) ZYDIS_ISA_SET_##set, ZYDIS_ISA_SET_##set
#define WIDTHS(set, last) ZYDIS_ISA_SET_##set##_128, ZYDIS_ISA_SET_##set##_##last
    {ONE(RDRAND), BASIC_ECX, 30, SSE},
    {ONE(RDSEED), SEVEN_EBX, 18, SSE},
    {ONE(RDPID), SEVEN_ECX, 22, SSE},
    {ONE(RDTSCP), EXTENDED_EDX, 27, SSE},
    {ONE(XSAVE), BASIC_ECX, 27, SSE},
    {ONE(SSE4), BASIC_ECX, 19, SSE},
    {ONE(SSE4A), EXTENDED_ECX, 6, SSE},
    {ONE(AES), BASIC_ECX, 25, SSE},
    {ONE(PCLMULQDQ), BASIC_ECX, 1, SSE},
    {ONE(SHA), SEVEN_EBX, 29, SSE},
    {ONE(GFNI), SEVEN_ECX, 8, SSE},
    {ONE(AVX), BASIC_ECX, 28, AVX},
    {ONE(AVXAES), BASIC_ECX, 25, AVX},
    {ONE(VAES), SEVEN_ECX, 9, AVX},
    {ONE(VPCLMULQDQ), SEVEN_ECX, 10, AVX},
    {ONE(AVX_GFNI), SEVEN_ECX, 8, AVX},
    {ONE(AVX_VNNI), SEVEN_ONE_EAX, 4, AVX},
    {ONE(FMA4), EXTENDED_ECX, 16, AVX},
    {ONE(XOP), EXTENDED_ECX, 11, AVX},
    {WIDTHS(AVX512F, SCALAR), SEVEN_EBX, 16, AVX512},
    {WIDTHS(AVX512DQ, SCALAR), SEVEN_EBX, 17, AVX512},
    {WIDTHS(AVX512BW, 512), SEVEN_EBX, 30, AVX512},
    {WIDTHS(AVX512_IFMA, 512), SEVEN_EBX, 21, AVX512},
    {WIDTHS(AVX512_VBMI, 512), SEVEN_ECX, 1, AVX512},
    {WIDTHS(AVX512_VBMI2, 512), SEVEN_ECX, 6, AVX512},
    {WIDTHS(AVX512_GFNI, 512), SEVEN_ECX, 8, AVX512},
    {WIDTHS(AVX512_VAES, 512), SEVEN_ECX, 9, AVX512},
    {WIDTHS(AVX512_VPCLMULQDQ, 512), SEVEN_ECX, 10, AVX512},
    {WIDTHS(AVX512_VNNI, 512), SEVEN_ECX, 11, AVX512},
    {WIDTHS(AVX512_BITALG, 512), SEVEN_ECX, 12, AVX512},
    {WIDTHS(AVX512_BF16, 512), SEVEN_ONE_EAX, 5, AVX512},
    {WIDTHS(AVX512_FP16, SCALAR), SEVEN_EDX, 23, AVX512},
#undef ONE
#undef WIDTHS
};

enum {
    TIMED_ROUNDS = 4,
    TIMED_REPEATS = 32
};

struct host_cycles host_cycles;
static bool has_set[ZYDIS_ISA_SET_MAX_VALUE + 1];

#define PROBE(name, instructions)                                                                                      \
    static void name(void)                                                                                             \
    {                                                                                                                  \
        uint64_t word = 0;                                                                                             \
        __asm__ volatile(".rept %c1\n" instructions "\n.endr" : "+m"(word) : "i"(TIMED_REPEATS) : "rax", "rdx", "cc"); \
    }
PROBE(probe_nothing, "")
PROBE(probe_thirty_cycles, ".rept 10\n imul %%rax, %%rax\n .endr")
PROBE(probe_pause, "pause")
PROBE(probe_clock, "rdtsc")
PROBE(probe_lock, "lock incq %0")
PROBE(probe_fence, "incq %0\n mfence")

/* Of the time-stamp counter. The least, since the thread may be interrupted. */
static uint64_t ticks_of(void (*probe)(void))
{
    uint64_t least = UINT32_MAX;
    for (unsigned round = 0; round < TIMED_ROUNDS; round++) {
        uint64_t start = __builtin_ia32_rdtsc();
        __builtin_ia32_lfence();
        probe();
        __builtin_ia32_lfence();
        uint64_t ticks = __builtin_ia32_rdtsc() - start;
        least = MIN_OF(least, ticks);
    }
    return least;
}

static unsigned cycles_of(void (*probe)(void))
{
    uint64_t overhead = ticks_of(probe_nothing), known = ticks_of(probe_thirty_cycles), ticks = ticks_of(probe);
    return ticks > overhead && known > overhead ? (unsigned)(30 * (ticks - overhead) / (known - overhead)) : 1;
}

void host_cpu_examine(void)
{
    unsigned words[WORD_COUNT] = {0}, last_subleaf = 0, unused;
    __get_cpuid(1, &unused, &unused, &words[BASIC_ECX], &unused);
    __get_cpuid_count(7, 0, &last_subleaf, &words[SEVEN_EBX], &words[SEVEN_ECX], &words[SEVEN_EDX]);
    if (last_subleaf)
        __get_cpuid_count(7, 1, &words[SEVEN_ONE_EAX], &unused, &unused, &unused);
    __get_cpuid(0x80000001, &unused, &unused, &words[EXTENDED_ECX], &words[EXTENDED_EDX]);
    /* These also ask whether the kernel saves the registers. */
    enum vectors widest = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw") ? AVX512
                          : __builtin_cpu_supports("avx")                                          ? AVX
                                                                                                   : SSE;
    for (const struct feature *feature = features; feature < features + COUNT_OF(features); feature++)
        for (unsigned set = feature->first; set <= feature->last; set++)
            has_set[set] = words[feature->word] >> feature->bit & 1 && feature->vectors <= widest;
    host_cycles = (struct host_cycles){cycles_of(probe_pause), cycles_of(probe_clock), cycles_of(probe_lock),
                                       cycles_of(probe_fence)};
}

bool host_cpu_has(ZydisISASet set)
{
    return has_set[set];
}
