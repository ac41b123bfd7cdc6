/* `kinds KIND [ROUNDS]` runs one kind of code, with branches that depend on its results. */
#include <immintrin.h>
#include <math.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    COUNT = 100
};

static volatile uint64_t sink;
static _Thread_local uint64_t seed = 88172645463325252;
static unsigned long rounds = -1UL;

static uint64_t next(void)
{
    seed ^= seed << 13;
    seed ^= seed >> 7;
    return seed ^= seed << 17;
}

static void branch_on(uint64_t value)
{
    if (value % 3)
        sink = value;
}

static int compare(const void *a, const void *b)
{
    return (*(const int *)a > *(const int *)b) - (*(const int *)a < *(const int *)b);
}

static void integers(void)
{
    int values[20];
    for (int i = 0; i < 20; i++)
        values[i] = (int)(next() % (next() >> 40 | 1)) + __builtin_popcountll(next()) - __builtin_clzll(next() | 1);
    qsort(values, 20, sizeof *values, compare);
    branch_on((uint64_t)values[7]);
}

static void floats(void)
{
    double x = (double)(next() % 100000) / 997;
    double y = sin(x) + exp(-x) * pow(x, 1.7) + log(x + 1) + atan2(x, 3) + fmod(x, 0.3) + cbrt(x) + tan(x) + floor(x);
    branch_on((uint64_t)llrint(1e9 * (y + sqrtf((float)x) + cosf((float)x) + nearbyint(y) + tanh(y))));
}

static void long_doubles(void)
{
    char text[80];
    long double x = (long double)next() / 3e17L;
    (void)snprintf(text, sizeof text, "%Lg", x * x + sqrtl(x) + logl(x + 1));
    branch_on((uint64_t)(1000 * strtold(text, NULL)));
}

static void numbers_as_text(void)
{
    char text[80];
    (void)snprintf(text, sizeof text, "%.12g %s %lx %f", (double)next() / 7e13, "and", next(),
                   (double)(next() % 999) / 8);
    branch_on((uint64_t)strtod(text, NULL));
}

static void strings(void)
{
    static char a[1024], b[2048];
    size_t size = 2 + next() % (next() % 2 ? 40 : 900);
    memset(a, 'a', size);
    a[next() % size] = 'b';
    a[size] = 0;
    memcpy(b, a, size + 1);
    memmove(b + next() % 3, b, size + 1);
    const int orders[] = {strcmp(a, b), strncmp(a, b, size / 2), memcmp(a, b, size)};
    branch_on(strlen(b) + strnlen(a, 70) + (uint64_t)(orders[0] + orders[1] + orders[2]));
    branch_on((uintptr_t)strchr(a, 'b') + (uintptr_t)strrchr(b, 'b') + (uintptr_t)memchr(a, 'b', size));
    branch_on(strspn(a, "ac") + strcspn(a, "bc") + (uintptr_t)strstr(b, "aab") + (uint64_t)strcasecmp(a, b));
    branch_on((uintptr_t)stpncpy(b, a, size + 9));
}

static void loops(void)
{
    static float x[COUNT], y[COUNT];
    static int32_t n[COUNT];
    static uint8_t bytes[COUNT];
    uint32_t start = (uint32_t)next();
    for (uint32_t i = 0; i < COUNT; i++)
        n[i] = (int32_t)((start + i) * 2654435761u >> 20);
    for (int i = 0; i < COUNT; i++)
        x[i] = (float)n[i] / 7 + y[i] * 0.5f;
    for (int i = 0; i < COUNT; i++)
        if (x[i] > 200)
            y[i] = (float)((double)x[i] / 3.1);
    for (int i = 0; i < COUNT; i++)
        bytes[i] = (uint8_t)(n[i] > 2000 ? (int)y[i] : n[i] >> 3);
    uint64_t sum = 0;
    for (int i = 0; i < COUNT; i++)
        sum += (uint64_t)abs(bytes[i] - bytes[COUNT - 1 - i]);
    branch_on(sum);
}

__attribute__((target("aes,sse4.1"))) static void aes(void)
{
    __m128i key = _mm_set_epi64x((int64_t)next(), (int64_t)next()), block = _mm_aeskeygenassist_si128(key, 0x1b);
    block = _mm_aesdeclast_si128(_mm_aesenc_si128(block, key), _mm_aesimc_si128(key));
    __m128 floats = _mm_cvtepi32_ps(_mm_srli_epi32(block, 24));
    branch_on((uint64_t)_mm_extract_epi64(block, 1) + (uint64_t)_mm_cvtss_si32(_mm_dp_ps(floats, floats, 0xf1)));
}

__attribute__((target("sha"))) static void sha(void)
{
    __m128i words = _mm_set_epi64x((int64_t)next(), (int64_t)next()), more = _mm_set1_epi64x((int64_t)next());
    __m128i state = _mm_sha256rnds2_epu32(words, more, _mm_sha256msg1_epu32(words, more));
    branch_on((uint64_t)_mm_cvtsi128_si64(_mm_sha1rnds4_epu32(state, words, 2)));
}

/* It writes nothing that other threads see. */
static void *work_in_thread(void *unused)
{
    for (unsigned long i = 0; i < rounds; i++)
        if (next() % 3 == 0)
            free(realloc(NULL, 1 + next() % 200));
    return unused;
}

static void threads(void)
{
    pthread_t workers[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&workers[i], NULL, work_in_thread, NULL);
    for (int i = 0; i < 2; i++)
        pthread_join(workers[i], NULL);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } kinds[] = {{"integers", integers},    {"floats", floats},   {"long", long_doubles},
                 {"text", numbers_as_text}, {"strings", strings}, {"loops", loops},
                 {"threads", threads},      {"aes", aes},         {"sha_ni", sha}};
    if (argc > 2)
        rounds = strtoul(argv[2], NULL, 10);
    for (size_t kind = 0; argc > 1 && kind < sizeof kinds / sizeof *kinds; kind++) {
        if (strcmp(argv[1], kinds[kind].name) == 0) {
            for (unsigned long i = 0; i < rounds; i++)
                kinds[kind].run();
            return 0;
        }
    }
    return 2;
}
