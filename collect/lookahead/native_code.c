#include "collect/lookahead/native_code.h"

#include "base/map.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

enum {
    SLOTS = 2048,
    MOST_PROBES = 32,
    OPCODE_RETURN = 0xc3,
};

/* A page each, mapped at the first run: adding to a page would make it writable while another thread runs it. */
static struct slot {
    uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH + 1];
    void *_Atomic page; /* MAP_FAILED once refused */
} slots[SLOTS];
static pthread_mutex_t adding = PTHREAD_MUTEX_INITIALIZER;

// clang-format off
__asm__(
    ".pushsection .text\n"
    ".globl native_code_call\n .hidden native_code_call\n .type native_code_call, @function\n"
    "native_code_call:\n"
    "  cmp $32, %edx\n ja 2f\n je 1f\n"
    "  .irp n,0,1,2,3,4\n movaps 64+64*\\n(%rdi), %xmm\\n\n .endr\n"
    "  call *%rsi\n movaps %xmm1, 128(%rdi)\n ret\n"
    "1:\n .irp n,0,1,2,3,4\n vmovaps 64+64*\\n(%rdi), %ymm\\n\n .endr\n"
    "  call *%rsi\n vmovaps %ymm1, 128(%rdi)\n vzeroupper\n ret\n"
    "2:\n .irp n,0,1,2,3,4\n vmovaps 64+64*\\n(%rdi), %zmm\\n\n .endr\n kmovq 384(%rdi), %k1\n"
    "  call *%rsi\n vmovaps %zmm1, 128(%rdi)\n kmovq %k2, 392(%rdi)\n vzeroupper\n ret\n"
    ".size native_code_call, .-native_code_call\n"
    ".popsection\n");
// clang-format on
_Static_assert(offsetof(struct native_frame, write_mask) == 384, "the assembly's offsets");

uint16_t native_code_add(const uint8_t *bytes, size_t size)
{
    uint64_t function[2] = {0};
    memcpy(function, bytes, size);
    ((uint8_t *)function)[size] = OPCODE_RETURN;
    uint16_t number = 0;
    pthread_mutex_lock(&adding);
    for (size_t probe = 0; probe < MOST_PROBES && !number; probe++) {
        struct slot *slot = &slots[(hash_pair(function[0], function[1]) + probe) % SLOTS];
        if (!slot->bytes[0]) /* no such instruction starts with a zero */
            memcpy(slot->bytes, function, sizeof function);
        if (memcmp(slot->bytes, function, sizeof function) == 0)
            number = (uint16_t)(slot - slots + 1);
    }
    pthread_mutex_unlock(&adding);
    return number;
}

static void *map_function(const struct slot *slot)
{
    void *page = mmap(NULL, sizeof slot->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return page;
    memcpy(page, slot->bytes, sizeof slot->bytes);
    if (mprotect(page, sizeof slot->bytes, PROT_READ | PROT_EXEC) == 0)
        return page;
    munmap(page, sizeof slot->bytes);
    return MAP_FAILED;
}

const void *native_code_map(uint16_t number)
{
    struct slot *slot = &slots[number - 1];
    void *page = atomic_load(&slot->page);
    if (!page) {
        void *mapped = map_function(slot);
        if (atomic_compare_exchange_strong(&slot->page, &page, mapped))
            page = mapped;
        else if (mapped != MAP_FAILED)
            munmap(mapped, sizeof slot->bytes);
    }
    return page == MAP_FAILED ? NULL : page;
}
