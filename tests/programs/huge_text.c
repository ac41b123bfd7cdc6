/*
 * Moves its own code onto anonymous huge pages, prints a line, and works. Link it with 2 MiB pages and separate code.
 * Usage: huge_text all|part|none ROUNDS. The copy is made writable first, as real programs make it.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    HUGE_PAGE = 2 << 20
};

extern char etext[];

/* So that code is left in the file after the first huge page. */
__asm__(".pushsection .padding, \"ax\"\n.skip 2 << 20\n.popsection");

__attribute__((noinline)) unsigned churn(unsigned state)
{
    for (int i = 0; i < 7; i++)
        state = state % 3 ? state * 2654435761u + 1 : state / 3 + (unsigned)rand();
    return state;
}

/* Runs from a copy, while the program's code is absent. Arguments: start, size, saved bytes. */
__asm__(".pushsection .rodata\nswap_start:\n"
        "push %rdx; mov $3, %edx; mov $0x32, %r10d; mov $-1, %r8; xor %r9d, %r9d; mov $9, %eax; syscall\n" /* mmap */
        "mov $14, %edx; mov $28, %eax; syscall\n"                                                          /* madvise */
        "mov %rdi, %r8; mov %rsi, %r9; mov %rsi, %rcx; pop %rsi; rep movsb\n"
        "mov %r8, %rdi; mov %r9, %rsi; mov $5, %edx; mov $10, %eax; syscall; ret\n" /* mprotect */
        "swap_end:\n.popsection");
extern const char swap_start[], swap_end[];

static int move_text(uintptr_t start, size_t size)
{
    size_t used = (uintptr_t)etext - start;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS;
    void *saved = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, -1, 0);
    void *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, flags, -1, 0);
    if (saved == MAP_FAILED || code == MAP_FAILED)
        return 1;
    memcpy(saved, (const void *)start, used < size ? used : size);
    memcpy(code, swap_start, (uintptr_t)swap_end - (uintptr_t)swap_start);
    long (*swap)(uintptr_t, size_t, const void *);
    memcpy((void *)&swap, (const void *)&code, sizeof swap);
    return swap(start, size, saved) != 0;
}

int main(int argc, char **argv)
{
    size_t pages = argc != 3 ? 0 : strcmp(argv[1], "all") == 0 ? 2 : strcmp(argv[1], "part") == 0;
    if (argc != 3 || (pages && move_text((uintptr_t)churn / HUGE_PAGE * HUGE_PAGE, pages * HUGE_PAGE)))
        return 1;
    puts("ready");
    fflush(stdout);
    unsigned state = 1;
    for (long left = strtol(argv[2], NULL, 10); left > 0; left--)
        state = churn(state);
    printf("%u\n", state);
    return 0;
}
