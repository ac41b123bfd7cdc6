/* Moves the middle or the last of three pages of code to anonymous memory, prints a line, and works there for ever. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

enum {
    PAGE = 4096
};

static volatile unsigned sink;

__attribute__((noinline, section("moved"), aligned(PAGE))) void middle(void)
{
    for (int i = 0; i < 2000; i++)
        sink = sink * 33 + (unsigned)i;
}

__attribute__((noinline, section("moved"), aligned(PAGE))) void last(void)
{
    for (int i = 0; i < 2000; i++)
        sink = sink * 31 + (unsigned)i;
}

int main(int argc, char **argv)
{
    void (*work)(void) = argc > 1 && strcmp(argv[1], "middle") == 0 ? middle : last;
    void *page, *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy((void *)&page, (const void *)&work, sizeof page);
    memcpy(copy, page, PAGE);
    if (mprotect(copy, PAGE, PROT_READ | PROT_EXEC) ||
        mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page) != page)
        return 1;
    puts("ready");
    fflush(stdout);
    for (;;)
        work();
}
