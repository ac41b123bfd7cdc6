#include "collect/lookahead/waits.h"

#include "collect/lookahead/host_cpu.h"

enum {
    MOST_LOOP_BRANCHES = 6,
    MOST_LOOP_INSTRUCTIONS = 40,
    FEWEST_ROUNDS = 12,
};

/* One round of a loop. The masks have a bit for each slot of the pace. */
struct round {
    uint64_t inherited, written; /* read before any write, and written */
    unsigned instructions, pauses;
    bool loads, stores, asks_the_world;
};

static void add_reads(struct round *round, const uint8_t *slots, size_t count)
{
    for (size_t i = 0; i < count; i++)
        round->inherited |= (uint64_t)1 << slots[i] & ~round->written;
}

static void add_operation(struct round *round, const struct operation *operation)
{
    const struct dependencies *needs = &operation->dependencies;
    ZydisMnemonic name = operation->mnemonic;
    add_reads(round, needs->inputs, COUNT_OF(needs->inputs));
    add_reads(round, needs->address_inputs, COUNT_OF(needs->address_inputs));
    round->written |= (uint64_t)1 << needs->outputs[0] | (uint64_t)1 << needs->outputs[1];
    round->instructions++;
    round->pauses += name == ZYDIS_MNEMONIC_PAUSE;
    round->loads |= needs->loads;
    /* These three store what is there already, while a lock is held. */
    round->stores |=
        needs->stores && name != ZYDIS_MNEMONIC_XCHG && name != ZYDIS_MNEMONIC_CMPXCHG && name != ZYDIS_MNEMONIC_BTS;
    round->asks_the_world |= name == ZYDIS_MNEMONIC_RDTSC || name == ZYDIS_MNEMONIC_RDTSCP ||
                             name == ZYDIS_MNEMONIC_RDRAND || name == ZYDIS_MNEMONIC_RDSEED;
}

/* The code from the first of these branches to the last. False if it is too long for a wait. */
static bool read_round(struct memory_view *memory, const struct branch *branches, size_t period, struct round *round)
{
    for (const struct branch *branch = branches; branch < branches + period; branch++) {
        struct operation operation;
        for (uint64_t address = branch->to; address <= branch[1].from; address += operation.length) {
            uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
            if (round->instructions == MOST_LOOP_INSTRUCTIONS ||
                memory_view_load(memory, address, bytes, sizeof bytes) != VIEW_KNOWN ||
                !operation_decode(&operation, bytes, sizeof bytes))
                return false;
            add_operation(round, &operation);
        }
    }
    return true;
}

/* It polls memory, and either says so with pause, or changes nothing that the next round will read. */
static bool is_wait(const struct round *round)
{
    return round->loads && !round->asks_the_world &&
           (round->pauses || (!round->stores && !(round->inherited & round->written)));
}

/* How many of the last branches equal the one `period` before them. */
static size_t count_repeats(const struct branch *branches, size_t count, size_t period)
{
    size_t end = count;
    while (end > period && branches[end - 1].from == branches[end - 1 - period].from &&
           branches[end - 1].to == branches[end - 1 - period].to)
        end--;
    return count - end;
}

void waits_take_back(struct emulator *emulator)
{
    size_t count = emulator->branch_count, period = 1, repeats = 0;
    for (; period <= MOST_LOOP_BRANCHES; period++) {
        repeats = count_repeats(emulator->branches, count, period);
        if (repeats >= FEWEST_ROUNDS * period)
            break;
    }
    struct round round = {0};
    bool started_inside = repeats + period == count;
    if (period > MOST_LOOP_BRANCHES || started_inside ||
        !read_round(&emulator->memory, &emulator->branches[count - 1 - period], period, &round) || !is_wait(&round))
        return;
    size_t rounds = repeats / period;
    emulator->branch_count -= rounds * period;
    emulator->instructions -= rounds * round.instructions;
    pace_take_back(&emulator->pace, emulator->instructions, rounds * round.pauses * host_cycles.pause);
    emulator->end = TRACE_WAITING;
}
