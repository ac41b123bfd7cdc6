// Code that traces cover unevenly. `first` and `second` are alike, and run equally often in every mode.
#include <csetjmp>
#include <cstdlib>
#include <cstring>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT extern "C" __attribute__((noinline))
#define LOOP(name)                                                                                                     \
    KEPT void name(int trips)                                                                                          \
    {                                                                                                                  \
        unsigned value = sink;                                                                                         \
        _Pragma("clang loop unroll(disable)") for (int i = 0; i < trips; i++) value = value * 69069 + (value >> 7);    \
        sink = value;                                                                                                  \
    }

static volatile unsigned sink = 1;
static volatile int pending, few = 12, many = 300;
static jmp_buf handler;

LOOP(first)
LOOP(second)
LOOP(between)

KEPT void enter_kernel()
{
    sink = getppid();
}

KEPT void after_call(int)
{
    enter_kernel();
    first(few);
    between(many);
    second(few);
}

KEPT int has_pending()
{
    return pending;
}

KEPT void one_trip(int)
{
    first(few);
    between(many);
    for (pending = 1; has_pending(); pending = 0) {
        second(few);
        enter_kernel();
    }
}

KEPT void descend(int depth)
{
    if (!depth)
        return enter_kernel();
    second(few);
    descend(depth - 1);
    first(few);
}

KEPT void recursion(int round)
{
    descend(3 + round % 5);
}

KEPT void may_jump(int jumps)
{
    between(many / 3);
    if (jumps)
        longjmp(handler, 1);
}

KEPT void jumps(int round)
{
    if (setjmp(handler))
        return second(few);
    may_jump(round % 2);
    first(few);
}

KEPT void may_throw(int throws)
{
    between(many * 3);
    if (throws)
        throw 1;
}

KEPT void exceptions(int round)
{
    try {
        may_throw(round % 2);
        first(many);
    } catch (int) {
        second(many);
    }
}

KEPT void phases(int)
{
    first(many * 10);
    second(many * 10);
}

// One branch goes one way in the first half, and the other way in the second.
KEPT void leaning(int)
{
    for (pending = 0; pending < 1600; pending = pending + 1)
        pending < 800 ? first(2) : second(2);
}

// Each trace of the middle phase reads many pages, so the budget spaces the traces out.
KEPT void dear_phase(int)
{
    static unsigned table[1 << 21];
    first(many);
    for (unsigned i = 0, state = 1, count = many / 3; i < count; i++)
        table[(state = state * 69069 + 1) >> 11] += state;
    sink = table[sink % 64];
    second(many);
}

// The work of first(600), but without a branch between two system calls.
KEPT void unbranched(int rounds)
{
    for (unsigned value = sink; rounds--; sink = value) {
        _Pragma("clang loop unroll(full)") for (int i = 0; i < 600; i++) value = value * 69069 + (value >> 7);
        long number = SYS_getppid;
        asm volatile("syscall" : "+a"(number), "+r"(value) : : "rcx", "r11", "memory");
    }
}

KEPT void untraceable(int round)
{
    if (round % 1000)
        return first(many);
    unbranched(1000);
}

KEPT void mark_round()
{
    sink = sink + 1;
}

int main(int, char **words)
{
    static const struct {
        const char *name;
        void (*run)(int);
    } modes[] = {{"after_call", after_call}, {"one_trip", one_trip},       {"recursion", recursion},
                 {"jumps", jumps},           {"exceptions", exceptions},   {"phases", phases},
                 {"dear_phase", dear_phase}, {"untraceable", untraceable}, {"leaning", leaning}};
    many = words[3] ? atoi(words[3]) : many;
    for (auto &mode : modes)
        for (int round = 0, rounds = strcmp(mode.name, words[1]) ? -1 : atoi(words[2]); round <= rounds; round++) {
            mark_round();
            mode.run(round);
        }
}
