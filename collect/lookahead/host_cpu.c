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
    TIMED_REPEATS = 16
};

struct host_cycles host_cycles;
static bool has_set[ZYDIS_ISA_SET_MAX_VALUE + 1];

static void pause_once(void)
{
    __builtin_ia32_pause();
}

/* As the vDSO reads it. */
static void read_clock_once(void)
{
    __asm__ volatile("lfence\n rdtsc" : : : "rax", "rdx");
}

/* In ticks of the time-stamp counter, which are near enough to cycles. */
static unsigned cycles_of(void (*instruction)(void))
{
    uint64_t least = UINT16_MAX;
    for (unsigned round = 0; round < TIMED_ROUNDS; round++) {
        uint64_t start = __builtin_ia32_rdtsc();
        for (unsigned i = 0; i < TIMED_REPEATS; i++)
            instruction();
        uint64_t each = (__builtin_ia32_rdtsc() - start) / TIMED_REPEATS;
        least = MIN_OF(least, each);
    }
    return (unsigned)least;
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
    host_cycles = (struct host_cycles){.pause = cycles_of(pause_once), .read_clock = cycles_of(read_clock_once)};
}

bool host_cpu_has(ZydisISASet set)
{
    return has_set[set];
}
