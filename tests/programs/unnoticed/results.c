/* Registers and memory stay as the program left them. */
#include "harness.h"

#include <fcntl.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PAGE = 4096,
    PAGES = 64
};

/* Keeps integers, floating point and glibc's vector code busy, and updates memory in place: a store that leaked from
 * the recorder would be applied twice. */
static uint64_t mixed_work(void)
{
    uint64_t table[256] = {0};
    char text[300];
    double sum = 1;
    for (unsigned i = 0; i < 2000; i++) {
        uint64_t value = compute(i, 4);
        table[value >> 56] += value;
        sum = sum * 0.999 + (double)(value >> 40);
        memset(text, 'a', sizeof text);
        text[value % sizeof text] = 0;
        table[strlen(text) % COUNT_OF(table)]++;
    }
    uint64_t result = (uint64_t)sum;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        result = result * 31 + table[i];
    return result;
}

void scenario_results(void)
{
    uint64_t (*volatile work)(void) = mixed_work;
    uint64_t first = work();
    while (running())
        expect(work() == first, "changed result");
}

/* A write to a private file mapping, even one that is undone, leaves a copy of the page that pagemap shows. */
static bool was_written(int pagemap, uintptr_t address)
{
    uint64_t entry;
    MUST(pread(pagemap, &entry, sizeof entry, (off_t)(address / PAGE * sizeof entry)) == sizeof entry);
    bool present = entry >> 63, from_file = entry >> 61 & 1;
    return present && !from_file;
}

static int check_code(struct dl_phdr_info *object, size_t size, void *pagemap)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
            continue;
        for (size_t at = 0; at < segment->p_memsz; at += PAGE)
            expect(!was_written(*(int *)pagemap, object->dlpi_addr + segment->p_vaddr + at), "code was written");
    }
    return 0;
}

void scenario_memory(void)
{
    int file = memfd_create("pages", 0), pagemap = open("/proc/self/pagemap", O_RDONLY);
    size_t size = (size_t)PAGES * PAGE;
    MUST(file >= 0 && pagemap >= 0 && ftruncate(file, (off_t)size) == 0);
    volatile char *only_read = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    MUST(only_read != MAP_FAILED);
    static atomic_ulong locked;
    static volatile unsigned long plain;
    unsigned long rounds = 0;
    for (; running(); rounds += 10000) {
        for (size_t i = 0; i < 10000; i++) {
            locked++;
            plain += 1 + (unsigned long)only_read[i * 26];
        }
    }
    expect(locked == rounds && plain == rounds, "a store was doubled or lost");
    for (size_t at = 0; at < size; at += PAGE)
        expect(!was_written(pagemap, (uintptr_t)only_read + at), "data was written");
    dl_iterate_phdr(check_code, &pagemap);

    only_read[0] = 0;
    MUST(was_written(pagemap, (uintptr_t)only_read));
}
