/* Ways in which C code gets another name or place than the source gives it. See arms.h. */
#include "arms.h"

APART void plain(unsigned x)
{
    if (x % 16 < 3)
        yes("plain");
    else
        no("not plain");
}

APART static void file_local(unsigned x)
{
    if (x % 16 < 13)
        yes("file_local");
    else
        no("not file_local");
}

static INLINED void always_inlined(unsigned x)
{
    if (x % 16 < 2)
        yes("always_inlined");
    else
        no("not always_inlined");
}

/* GCC clones this one for its constant, and the next to pass the member alone. */
APART static void constant_argument(unsigned x, unsigned limit)
{
    if (x % 16 < limit)
        yes("constant_argument");
    else
        no("not constant_argument");
}

struct pair {
    unsigned unused, x;
};

APART static void split_argument(const struct pair *pair)
{
    unsigned x = pair->x;
    if (x % 16 < 14)
        yes("split_argument");
    else
        no("not split_argument");
}

/* GCC inlines the test, and makes a part of the rest. */
void early_return(unsigned x)
{
    if (__builtin_expect(x < 16, 1))
        return;
    if (x % 16 < 3)
        yes("early_return");
    else
        no("not early_return");
    no("");
    no("");
    no("");
    no("");
    no("");
    no("");
}

APART __attribute__((cold)) void alarm_bell(void)
{
    no("");
}

/* GCC moves what follows the call of a cold function to a section of its own. */
APART void cold_part(unsigned x)
{
    if (x >= 16) {
        alarm_bell();
        if (x % 16 < 12)
            yes("cold_part");
        else
            no("not cold_part");
    }
    no("");
}

APART void renamed(unsigned x) __asm__("label_of_renamed");

void renamed(unsigned x)
{
    if (x % 16 < 4)
        yes("renamed");
    else
        no("not renamed");
}

APART void aliased(unsigned x)
{
    if (x % 16 < 13)
        yes("aliased");
    else
        no("not aliased");
}

void another_name(unsigned x) __attribute__((alias("aliased")));

APART __attribute__((weak)) void weakly_bound(unsigned x)
{
    if (x % 16 < 2)
        yes("weakly_bound");
    else
        no("not weakly_bound");
}

static void behind_ifunc(unsigned x)
{
    if (x % 16 < 14)
        yes("behind_ifunc");
    else
        no("not behind_ifunc");
}

__attribute__((used)) static void (*resolve(void))(unsigned)
{
    return rounds ? behind_ifunc : plain;
}

void resolved(unsigned x) __attribute__((ifunc("resolve")));

/* Every x86-64 has the first target, so that clone runs. */
__attribute__((target_clones("sse3", "default"))) void cloned(unsigned x)
{
    if (x % 16 < 3)
        yes("cloned");
    else
        no("not cloned");
}

#define SELDOM(x) ((x) % 16 < 2)
#define SAY(arm, name)                                                                                                 \
    do {                                                                                                               \
        arm(name);                                                                                                     \
    } while (0)

APART void macro_arms(unsigned x)
{
    if (SELDOM(x))
        SAY(yes, "macro_arms");
    else
        SAY(no, "not macro_arms");
}

#define BRANCH(x, name)                                                                                                \
    if ((x) % 16 < 13)                                                                                                 \
        yes(#name);                                                                                                    \
    else                                                                                                               \
        no("not " #name)

APART void one_line(unsigned x)
{
    BRANCH(x, one_line);
}

APART void parallel_loop(void)
{
#pragma omp parallel for
    for (unsigned x = 0; x < rounds; x++) {
        if (x % 16 < 3)
            yes("parallel_loop");
        else
            no("not parallel_loop");
    }
}

/* Three functions, whose branches are as far from their first lines. */
APART void two_regions(unsigned x)
{
    no("");
    if (x % 16 < 4)
        yes("two_regions");
    else
        no("not two_regions");
#pragma omp parallel firstprivate(x)
    {
        no("");
        if (x % 16 < 14)
            yes("first_region");
        else
            no("not first_region");
    }
#pragma omp parallel firstprivate(x)
    {
        no("");
        if (x % 16 < 2)
            yes("second_region");
        else
            no("not second_region");
    }
}

#ifndef __clang__
APART void nesting(unsigned count)
{
    APART void nested(unsigned x)
    {
        if (x % 16 < 13)
            yes("nested");
        else
            no("not nested");
    }
    for (unsigned x = 0; x < count; x++)
        nested(x);
}
#endif

void run_constructs(void)
{
    for (unsigned x = 0; x < rounds; x++) {
        plain(x);
        file_local(x);
        always_inlined(x);
        constant_argument(x, 4);
        split_argument(&(struct pair){0, x});
        early_return(x);
        cold_part(x);
        renamed(x);
        another_name(x);
        weakly_bound(x);
        resolved(x);
        cloned(x);
        macro_arms(x);
        one_line(x);
        two_regions(x);
    }
    parallel_loop();
#ifndef __clang__
    nesting(rounds);
#endif
}
