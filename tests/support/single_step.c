#include "tests/support/testing.h"

#ifdef __x86_64__

#include "tests/support/single_step.h"

#include "collect/lookahead/host_float.h"

void emulator_step(struct emulator *emulator)
{
    const struct block *block = emulator->end ? NULL : fetch_block(emulator, NULL);
    if (!block)
        return;
    struct operation operation;
    block_decode(&emulator->cache, block, 0, &operation);
    uint64_t address = emulator->cpu.rip;
    emulator->cpu.rip += operation.length;
    emulator->tainted = false;
    operation.run(emulator, &operation);
    float_settle(emulator);
    if (emulator->end) {
        emulator->cpu.rip = address;
        emulator->last_mnemonic = operation.mnemonic;
        return;
    }
    emulator->instructions++;
    if (emulator->branch_count == TRACE_MOST_BRANCHES)
        emulator_end(emulator, TRACE_FULL);
}

#endif
