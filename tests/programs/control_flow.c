/* The shapes of code that a C compiler makes. Each runs briefly, so that the whole can be single-stepped. */
#include <setjmp.h>
#include <stdlib.h>

#define OUTLINED __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

static volatile unsigned sink;
static volatile unsigned size = 67;
static unsigned values[128];

static INLINED unsigned innermost(unsigned x)
{
    if (x % 5 == 0)
        sink = x;
    return x * 2654435761U >> 7;
}

static INLINED unsigned inner(unsigned x)
{
    return x & 1 ? innermost(x) : innermost(x + sink) + 1;
}

static INLINED unsigned outer(unsigned x)
{
    unsigned sum = inner(x);
    if (x > 20)
        sum += inner(sum);
    return sum;
}

OUTLINED void deep_inlining(unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        values[i] = outer(i);
}

OUTLINED unsigned vectorized(const unsigned *items, unsigned count)
{
    unsigned sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += items[i] ^ 9;
    return sum;
}

OUTLINED void unrolled(unsigned count)
{
#pragma GCC unroll 4
    for (unsigned i = 0; i < count; i++)
        sink = sink + i;
}

OUTLINED static unsigned twice(unsigned x)
{
    return x * 2 + sink;
}

OUTLINED static unsigned halved(unsigned x)
{
    return x / 2 + sink;
}

static unsigned (*volatile operations[])(unsigned) = {twice, halved, twice};

OUTLINED unsigned switch_table(unsigned x)
{
    switch (x % 7) {
    case 0:
        return twice(x);
    case 1:
        sink = 3;
        break;
    case 2:
        return halved(x) + 1;
    case 3:
        return operations[x % 3](x);
    case 4:
        sink = operations[x % 2](x);
        break;
    case 5:
        sink = sink * x;
        break;
    default:
        return x;
    }
    return 0;
}

OUTLINED unsigned is_odd(unsigned x);

OUTLINED unsigned is_even(unsigned x)
{
    return x ? is_odd(x - 1) : 1;
}

OUTLINED unsigned is_odd(unsigned x)
{
    return x ? is_even(x - 1) : 0;
}

OUTLINED unsigned fibonacci(unsigned x)
{
    return x < 2 ? x : fibonacci(x - 1) + fibonacci(x - 2);
}

static int called_by_libc(const void *a, const void *b)
{
    unsigned left = *(const unsigned *)a, right = *(const unsigned *)b;
    return left < right ? -1 : left > right;
}

OUTLINED __attribute__((cold)) void seldom(unsigned x)
{
    sink = x;
}

OUTLINED void has_cold_part(unsigned x)
{
    if (__builtin_expect(x % 16 == 0, 0)) {
        seldom(x);
        seldom(sink * 3 + x);
    }
    sink = sink + 1;
}

/* The test links this section far away, which gives the program a second executable segment. */
OUTLINED __attribute__((section(".far_text"))) unsigned far_away(unsigned x)
{
    return x % 3 ? twice(x) + 1 : x;
}

static jmp_buf way_out;

OUTLINED _Noreturn static void leave(void)
{
    longjmp(way_out, 1);
}

OUTLINED void never_called(void)
{
    sink = 0;
}

__attribute__((constructor)) static void before_main(void)
{
    sink = twice(size);
}

int main(void)
{
    deep_inlining(size);
    for (unsigned i = 0; i < size; i++) {
        sink = switch_table(i) + far_away(i);
        has_cold_part(i);
    }
    for (unsigned i = 0; i < 4; i++) {
        sink = vectorized(values, size - i);
        unrolled(size + i);
    }
    sink = is_even(size) + fibonacci(size / 8);
    qsort(values, size / 4, sizeof *values, called_by_libc);
    if (!setjmp(way_out))
        leave();
    return 0;
}
