/* The program of the frozen store. It needs no library. */
static volatile unsigned sink;

__attribute__((noinline)) static unsigned rank(unsigned word)
{
    for (unsigned left = word % 7; left; left--)
        sink += word % 3 ? left : word;
    return sink;
}

__attribute__((noinline)) static void search(unsigned words)
{
    for (unsigned word = 0; word < words; word++)
        sink ^= rank(word);
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
void _start(void)
{
    search(300);
    __asm__ volatile("syscall" : : "a"(60), "D"(0));
}
