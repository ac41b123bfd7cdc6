/* A busy 32-bit program that needs no 32-bit C library. Build with -m32 -nostdlib -static. */
void _start(void); // NOLINT(bugprone-reserved-identifier)

void _start(void) // NOLINT(bugprone-reserved-identifier)
{
    for (volatile unsigned i = 0; i < 150000000; i++)
        continue;
    __asm__ volatile("int $0x80" : : "a"(1), "b"(0)); /* exit(0) */
}
