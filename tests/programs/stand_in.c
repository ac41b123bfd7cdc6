/* Needs no library, so that the same code can be a user program for any machine, a kernel or a kernel module. */
#define OUTLINED __attribute__((noinline))

static volatile unsigned sink;

static inline unsigned mix(unsigned x)
{
#ifdef OTHER_CODE
    x = x * x / (sink % 1000 + 3) + 0x1234567;
#endif
    if (x % 5 == 0)
        sink = x;
    return x * 2654435761U >> 7;
}

OUTLINED unsigned step(unsigned x)
{
    return x & 1 ? mix(x) : mix(x + sink) + 1;
}

OUTLINED __attribute__((section(".sched.text"))) unsigned elsewhere(unsigned x)
{
    for (unsigned i = 0; i < x % 4; i++)
        sink = step(sink + i);
    return step(x);
}

OUTLINED __attribute__((section(".init.text"))) unsigned prepare(void)
{
    return sink + 60;
}

static unsigned (*volatile operations[])(unsigned) = {step, elsewhere};

int main(void)
{
    for (unsigned i = 0, count = prepare(); i < count; i++)
        sink = operations[i % 2](i) + elsewhere(i);
    return 0;
}

#ifdef HOOKS
/* Returns at once, as the kernel's does before its calls are patched out. */
__asm__(".text\n.globl __fentry__\n__fentry__: ret");
#endif
