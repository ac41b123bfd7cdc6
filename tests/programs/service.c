/*
 * A service that works a fifth of the time until it is ended. With an argument it holds secrets: that text in its
 * memory and its thread's name, and the number in SECRET_NUMBER in its registers and in a false stack frame. It prints
 * the address of its data.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>

#ifndef VERSION
#define VERSION 1
#endif

enum {
    PAGE = 4096
};

__attribute__((noinline)) static uint64_t serve(uint64_t state)
{
    for (int i = 0; i < 20000; i++) {
        state = state * 6364136223846793005u + VERSION;
        if (state >> 61 == 3)
            __asm__ volatile("" : "+r"(state));
    }
    return state;
}

/* An unwinder takes the second word of `frame` for a return address. */
__attribute__((noinline)) static void hold_secret(const uint64_t *frame)
{
#ifdef __x86_64__
    __asm__ volatile("mov %%rbp, %%rdx; mov %0, %%rbp; mov 8(%0), %%r12; mov $100000, %%ecx\n"
                     ".cfi_remember_state; .cfi_def_cfa %%rbp, 16\n"
                     "1: dec %%ecx; jnz 1b; mov %%rdx, %%rbp; .cfi_restore_state" ::"S"(frame)
                     : "rcx", "rdx", "r12", "memory");
#else
    (void)frame;
#endif
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PDEATHSIG, 9);
    char *data = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const char *number = getenv("SECRET_NUMBER");
    uint64_t frame[2] = {0, number ? strtoull(number, NULL, 0) : 0}, state = 1;
    if (argc > 1)
        prctl(PR_SET_NAME, argv[1]);
    printf("%p\n", (void *)data);
    fflush(stdout);
    for (;;) {
        for (clock_t end = clock() + CLOCKS_PER_SEC / 100; clock() < end;) {
            state = serve(state);
            if (argc > 1)
                hold_secret(frame);
        }
        madvise(data, PAGE, MADV_DONTNEED);
        snprintf(data, PAGE, "%s %llu", argc > 1 ? argv[1] : "", (unsigned long long)state);
        nanosleep(&(struct timespec){.tv_nsec = 40000000}, NULL);
    }
}
