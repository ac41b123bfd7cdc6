/* Spends its time below or inside generated x86-64 code of the shape that it is given. Built without frame pointers. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define NAMED __attribute__((noinline))
#define SHAPE(name, code) {name, code, sizeof(code) - 1}

typedef void generated_function(void (*callee)(void));

static const struct {
    const char *name, *code;
    size_t size;
} shapes[] = {
    /* CPython's: sub $8,%rsp; call *%rdi; add $8,%rsp; ret */
    SHAPE("trampoline", "\x48\x83\xec\x08\xff\xd7\x48\x83\xc4\x08\xc3"),
    /* HotSpot's: push %rbp; sub $48,%rsp; xor %ebp,%ebp; call *%rdi; add $48,%rsp; pop %rbp; ret */
    SHAPE("sized", "\x55\x48\x83\xec\x30\x31\xed\xff\xd7\x48\x83\xc4\x30\x5d\xc3"),
    /* V8's: push %rbp; mov %rsp,%rbp; push %rax; push %rax; call *%rdi; mov %rbp,%rsp; pop %rbp; ret */
    SHAPE("framed", "\x55\x48\x89\xe5\x50\x50\xff\xd7\x48\x89\xec\x5d\xc3"),
    /* Before its frame: mov $1000000,%ecx; 1: dec %ecx; jnz 1b; push %rbp; mov %rsp,%rbp; leave; ret */
    SHAPE("prologue", "\xb9\x40\x42\x0f\x00\xff\xc9\x75\xfc\x55\x48\x89\xe5\xc9\xc3"),
    /* A bytecode handler: mov $1000000,%ecx; 1: dec %ecx; jnz 1b; lea 2f(%rip),%rax; jmp *%rax; 2: ret */
    SHAPE("handler", "\xb9\x40\x42\x0f\x00\xff\xc9\x75\xfc\x48\x8d\x05\x02\x00\x00\x00\xff\xe0\xc3"),
    /* Of a size that its code does not tell: push %rbx; mov %rsp,%rbx; sub $32,%rsp; call *%rdi; mov %rbx,%rsp; pop
       %rbx; ret */
    SHAPE("opaque", "\x53\x48\x89\xe3\x48\x83\xec\x20\xff\xd7\x48\x89\xdc\x5b\xc3"),
};

static generated_function *trampoline, *chosen;
static volatile unsigned sink;

NAMED static void leaf(void)
{
    for (unsigned i = 0; i < 1000000; i++)
        sink = i;
}

NAMED static void inner(void)
{
    chosen(leaf);
    sink++;
}

/* Its frame pointer stays in the register, so following that from further in would pass over inner(). */
NAMED static void outer(void)
{
    sink += (unsigned)(uintptr_t)__builtin_frame_address(0);
    trampoline(inner);
    sink++;
}

int main(int count, char **arguments)
{
    char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memset(page, 0xcc, 4096);
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) {
        generated_function *function =
            (generated_function *)memcpy(page + 64 * (i + 1), shapes[i].code, shapes[i].size);
        trampoline = i ? trampoline : function;
        chosen = strcmp(shapes[i].name, arguments[count - 1]) ? chosen : function;
    }
    mprotect(page, 4096, PROT_READ | PROT_EXEC);
    int is_brief = strcmp(arguments[1], "briefly") == 0;
    while (clock() < CLOCKS_PER_SEC / (is_brief ? 25 : 10))
        outer();
    /* The code is read while the process lives. */
    return is_brief ? 0 : nanosleep(&(struct timespec){.tv_nsec = 250000000}, NULL);
}
