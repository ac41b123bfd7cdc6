#include "tests/support/cpu_difference.h"

#include "base/memory.h"

#include <Zydis/Zydis.h>
#include <inttypes.h>
#include <string.h>

static char *describe(const char *name, uint64_t computed, uint64_t real)
{
    return string_format("%s is %#" PRIx64 ", but the CPU has %#" PRIx64, name, computed, real);
}

static char *vector_difference(const struct cpu_state *computed, const struct cpu_state *real, unsigned number,
                               unsigned size)
{
    const union lanes *ours = &computed->vectors[number], *theirs = &real->vectors[number];
    if (memcmp(ours->u8, theirs->u8, size) == 0)
        return NULL;
    for (unsigned i = 0; i < size; i++) {
        if (ours->u8[i] != theirs->u8[i] && !(computed->unknown_vector_bytes[number] >> i & 1)) {
            AUTO_FREE char *name = string_format("quadword %u of vector %u", i / 8, number);
            return describe(name, ours->u64[i / 8], theirs->u64[i / 8]);
        }
    }
    return NULL;
}

static char *x87_difference(const struct x87_image *computed, const struct x87_image *real)
{
    const unsigned pending = 0x8080; /* these bits follow the control word */
    if ((computed->status ^ real->status) & ~pending)
        return describe("the x87 status word", computed->status, real->status);
    for (unsigned i = 0; i < 8; i++) {
        unsigned shift = ((real->status >> 11) + i) % 8 * 2;
        bool empty = (real->tags >> shift & 3) == 3;
        if (empty != ((computed->tags >> shift & 3) == 3) ||
            (!empty && memcmp(computed->stack[i], real->stack[i], sizeof real->stack[i]) != 0))
            return string_format("st%u differs", i);
    }
    return NULL;
}

char *cpu_difference(const struct cpu_state *computed, const struct cpu_state *real, unsigned vector_size)
{
    if (computed->rip != real->rip)
        return describe("rip", computed->rip, real->rip);
    for (unsigned i = 0; i <= GPR_R15; i++)
        if (!(computed->unknown_gprs >> i & 1) && computed->gprs[i] != real->gprs[i])
            return describe(ZydisRegisterGetString(ZYDIS_REGISTER_RAX + i), computed->gprs[i], real->gprs[i]);
    uint32_t flags = (FLAGS_STATUS | FLAG_DIRECTION) & ~computed->unknown_flags;
    if ((computed->flags ^ real->flags) & flags)
        return describe("rflags", computed->flags & flags, real->flags & flags);
    uint32_t mxcsr = computed->unknown_exceptions ? ~(uint32_t)MXCSR_EXCEPTIONS : UINT32_MAX;
    if (!computed->unknown_controls && (computed->mxcsr ^ real->mxcsr) & mxcsr)
        return describe("mxcsr", computed->mxcsr, real->mxcsr);
    if (!computed->unknown_controls && computed->x87_control != real->x87_control)
        return describe("the x87 control word", computed->x87_control, real->x87_control);
    for (unsigned i = 0; vector_size == 64 && i < MASK_REGISTERS; i++)
        if (!(computed->unknown_masks >> i & 1) && computed->masks[i] != real->masks[i])
            return describe(ZydisRegisterGetString(ZYDIS_REGISTER_K0 + i), computed->masks[i], real->masks[i]);
    char *difference =
        computed->unknown_x87 || computed->x87_hides_values ? NULL : x87_difference(&computed->x87, &real->x87);
    for (unsigned i = 0; !difference && i < (vector_size == 64 ? 32 : 16); i++)
        difference = vector_difference(computed, real, i, vector_size);
    return difference;
}
