#include "collect/lookahead/pace.h"

#include "collect/lookahead/host_cpu.h"
#include "collect/lookahead/operation.h"

#include <string.h>

enum {
    SLOT_NONE,    /* never written */
    SLOT_DISCARD, /* never read */
    SLOT_FLAGS,
    SLOT_X87,
    SLOT_MASKS = 8,
    SLOT_GPRS = 16,
    SLOT_VECTORS = 32,
};

enum {
    LOAD_CYCLES = 4,
    FORWARDING_CYCLES = 3, /* from a store to a load of the same bytes */
    FAILED_FORWARDING_CYCLES = 18,
    /* Less than a CPU's, because this predictor is wrong more often than a CPU's. */
    MISPREDICTION_CYCLES = 14,
    HALF_WINDOW = 128,
    CALM_INSTRUCTIONS = 1200,
    MISSES_IN_FLIGHT = 12,
    HISTORY_SHIFT = 5, /* so the history holds a dozen taken branches */
};

/* Stack pointer updates are free in the CPU's front end. */
static uint8_t register_slot(ZydisRegister name)
{
    struct operand named = register_operand(name);
    if (named.kind == OPERAND_NONE)
        return ZydisRegisterGetClass(name) == ZYDIS_REGCLASS_X87 ? SLOT_X87 : SLOT_NONE;
    int first = named.kind == OPERAND_VECTOR ? SLOT_VECTORS : named.kind == OPERAND_MASK ? SLOT_MASKS : SLOT_GPRS;
    return first == SLOT_GPRS && named.number == GPR_RSP ? SLOT_NONE : (uint8_t)(first + named.number);
}

static void add_slot(uint8_t *slots, size_t count, uint8_t slot)
{
    for (size_t i = 0; i < count; i++) {
        if (slots[i] == SLOT_NONE) {
            slots[i] = slot;
            return;
        }
    }
}

static void add_operand(struct dependencies *result, const ZydisDecodedOperand *operand)
{
    bool is_read = operand->actions & (ZYDIS_OPERAND_ACTION_MASK_READ | ZYDIS_OPERAND_ACTION_CONDWRITE);
    uint8_t slot = SLOT_NONE;
    if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
        slot = register_slot(operand->reg.value);
        add_slot(result->inputs, COUNT_OF(result->inputs), is_read ? slot : SLOT_NONE);
    } else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
        add_slot(result->address_inputs, COUNT_OF(result->address_inputs), register_slot(operand->mem.base));
        add_slot(result->address_inputs, COUNT_OF(result->address_inputs), register_slot(operand->mem.index));
        if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN) {
            result->pops |= is_read;
        } else {
            result->loads = operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
            result->stores = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
            result->memory_size = (uint8_t)MIN_OF(operand->size / 8, VECTOR_BYTES);
        }
        /* Memory has fewer ports than arithmetic. */
        result->issue_units = (uint8_t)(result->issue_units + (operand->actions != 0));
    }
    if (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
        add_slot(result->outputs, COUNT_OF(result->outputs), slot);
}

struct cost {
    const char *part;
    uint8_t cycles, issue_cycles;
    bool clears_itself; /* with one register as both sources, it waits for nothing */
};

static const struct cost *costs[ZYDIS_MNEMONIC_MAX_VALUE + 1];

/* Unusual costs go by a part of the mnemonic. The first that fits counts. */
void pace_index_costs(void)
{
    static const struct cost unusual[] = {
        {"xor", 1, 0, true},   {"sqrt", 18, 7, false},  {"divs", 13, 4, false},   {"divp", 13, 4, false},
        {"div", 14, 6, false}, {"fm", 4, 0, false},     {"fnm", 4, 0, false},     {"mul", 3, 0, false},
        {"madd", 3, 0, false}, {"cvt", 5, 0, false},    {"comis", 5, 0, false},   {"movmsk", 4, 0, false},
        {"crc", 3, 0, false},  {"round", 4, 0, false},  {"gather", 20, 8, false}, {"aes", 4, 0, false},
        {"sha1", 3, 1, false}, {"sha256", 4, 2, false}, {"gf2p8", 3, 0, false},   {"dpp", 12, 3, false},
        {"vpdp", 4, 0, false}, {"fence", 0, 5, false},
    };
    for (size_t mnemonic = 0; mnemonic < COUNT_OF(costs); mnemonic++)
        for (size_t i = 0; i < COUNT_OF(unusual) && !costs[mnemonic]; i++)
            if (strstr(ZydisMnemonicGetString((ZydisMnemonic)mnemonic), unusual[i].part))
                costs[mnemonic] = &unusual[i];
}

static unsigned measured_cycles(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
    if (decoded->mnemonic == ZYDIS_MNEMONIC_RDTSC || decoded->mnemonic == ZYDIS_MNEMONIC_RDTSCP)
        return host_cycles.read_clock;
    bool locks_unasked = decoded->mnemonic == ZYDIS_MNEMONIC_XCHG && operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY;
    return locks_unasked || decoded->attributes & ZYDIS_ATTRIB_HAS_LOCK ? host_cycles.lock : 0;
}

static void set_cycles(struct dependencies *result, const ZydisDecodedInstruction *decoded,
                       const ZydisDecodedOperand *operands)
{
    ZydisElementType type = decoded->operand_count ? operands[0].element_type : ZYDIS_ELEMENT_TYPE_INVALID;
    bool is_float =
        type == ZYDIS_ELEMENT_TYPE_FLOAT32 || type == ZYDIS_ELEMENT_TYPE_FLOAT64 || type == ZYDIS_ELEMENT_TYPE_FLOAT80;
    result->cycles = decoded->meta.category == ZYDIS_CATEGORY_DATAXFER ? 0 : is_float ? 3 : 1;
    if (decoded->attributes & ZYDIS_ATTRIB_HAS_REP)
        result->issue_units = 15 * PACE_UNITS_PER_CYCLE;
    unsigned measured = measured_cycles(decoded, operands);
    if (measured)
        result->issue_units = (uint8_t)MIN_OF(measured * PACE_UNITS_PER_CYCLE, UINT8_MAX);
    result->drains = decoded->mnemonic == ZYDIS_MNEMONIC_LFENCE || decoded->mnemonic == ZYDIS_MNEMONIC_RDTSCP;
    const struct cost *cost = costs[decoded->mnemonic];
    if (!cost)
        return;
    result->cycles = cost->cycles;
    result->issue_units = (uint8_t)(result->issue_units + cost->issue_cycles * PACE_UNITS_PER_CYCLE);
    if (cost->clears_itself && result->inputs[0] == result->inputs[1])
        memset(result->inputs, SLOT_NONE, sizeof result->inputs);
}

struct dependencies pace_describe(const ZydisDecodedInstruction *decoded, const ZydisDecodedOperand *operands)
{
    struct dependencies result = {.issue_units = 1, .length = decoded->length};
    if (decoded->cpu_flags && decoded->cpu_flags->tested)
        result.inputs[0] = SLOT_FLAGS;
    for (size_t i = 0; i < decoded->operand_count && decoded->mnemonic != ZYDIS_MNEMONIC_NOP; i++)
        add_operand(&result, &operands[i]);
    if (decoded->cpu_flags && decoded->cpu_flags->modified)
        add_slot(result.outputs, COUNT_OF(result.outputs), SLOT_FLAGS);
    for (size_t i = 0; i < COUNT_OF(result.outputs); i++)
        add_slot(result.outputs, COUNT_OF(result.outputs), SLOT_DISCARD);
    set_cycles(&result, decoded, operands);
    ZydisInstructionCategory category = decoded->meta.category;
    result.is_predicted = category == ZYDIS_CATEGORY_COND_BR ||
                          ((category == ZYDIS_CATEGORY_UNCOND_BR || category == ZYDIS_CATEGORY_CALL) &&
                           operands[0].type != ZYDIS_OPERAND_TYPE_IMMEDIATE);
    return result;
}

void pace_begin(struct pace *pace)
{
    memset(pace, 0, offsetof(struct pace, by_address));
    pace->is_modelling = true;
    pace->caches.trace_number++;
}

static inline void learn(struct prediction *entry, uint16_t tag, uint16_t target)
{
    bool was_right = entry->target == target;
    if (entry->tag != tag || !entry->is_sure)
        entry->target = target;
    entry->is_sure = was_right;
    entry->tag = tag;
}

/* Only the low bits of an address are the same in every run of a program. */
static inline uint64_t hash_place(uint64_t address)
{
    return (address & 0xfff) * 0x9e3779b97f4a7c15;
}

static inline uint64_t hash_path(const struct pace *pace, uint64_t address)
{
    return (hash_place(address) ^ pace->history) * 0xbf58476d1ce4e5b9;
}

void pace_expect_block(const struct pace *pace, uint64_t address)
{
    __builtin_prefetch(&pace->by_address[hash_place(address) >> (64 - PACE_PREDICTOR_BITS)]);
    __builtin_prefetch(&pace->by_history[hash_path(pace, address) >> (64 - PACE_PREDICTOR_BITS)]);
}

/* The CPU has seen far more of the program than the traces have, so a new branch counts as predicted. */
static inline bool predict(struct pace *pace, uint64_t address, uint64_t next)
{
    uint16_t target = (uint16_t)(next - address);
    uint64_t place = hash_place(address), path = hash_path(pace, address);
    struct prediction *simple = &pace->by_address[place >> (64 - PACE_PREDICTOR_BITS)];
    struct prediction *deep = &pace->by_history[path >> (64 - PACE_PREDICTOR_BITS)];
    uint16_t simple_tag = (uint16_t)(address >> 12), deep_tag = (uint16_t)(path >> 32);
    bool is_deep = deep->tag == deep_tag;
    bool is_right = is_deep ? deep->target == target : simple->tag != simple_tag || simple->target == target;
    if (is_deep || !is_right)
        learn(deep, deep_tag, target);
    learn(simple, simple_tag, target);
    return is_right;
}

void pace_add_load(struct pace *pace, uint64_t place, uint64_t address, uint64_t instructions)
{
    struct load_cost cost = miss_model_load(&pace->caches, place, address, (uint32_t)instructions);
    if (cost.transfer) {
        uint64_t now = pace_units(pace, instructions), start = MAX_OF(now, pace->memory_free);
        pace->stalled += start - now;
        pace->memory_free = start + (uint64_t)cost.transfer * PACE_UNITS_PER_CYCLE;
    }
    if (cost.latency && pace->miss_count < PACE_MOST_MISSES) {
        pace->misses[pace->miss_count++] = (struct miss){place, cost.latency * PACE_UNITS_PER_CYCLE};
        pace->is_modelling = true;
    }
}

static uint32_t miss_units(const struct pace *pace, uint64_t place)
{
    for (uint32_t i = 0; i < pace->miss_count; i++)
        if (pace->misses[i].place == place)
            return pace->misses[i].units;
    return 0;
}

static inline struct store *store_at(struct pace *pace, uint32_t address)
{
    return &pace->stores[address / 4 % PACE_STORES];
}

/* When an earlier store lets the load have its bytes. One that holds only some of them must reach the cache first. */
static inline uint32_t forwarded(struct pace *pace, uint32_t address, uint32_t size)
{
    const struct store *store = store_at(pace, address);
    uint32_t offset = address - store->address;
    uint32_t cycles = offset + size <= store->size ? FORWARDING_CYCLES : FAILED_FORWARDING_CYCLES;
    return offset < store->size ? store->ready + cycles * PACE_UNITS_PER_CYCLE : 0;
}

/* Returns when the last instruction is done. */
static inline __attribute__((always_inline)) uint32_t schedule(struct pace *pace, const struct block_run *run,
                                                               bool has_misses)
{
    uint32_t *ready = pace->ready;
    uint32_t issued = pace->issued, finished = pace->finished, done = 0;
    uint64_t place = run->address;
    for (const struct dependencies *needs = run->needs; needs < run->needs + run->count; needs++) {
        place += needs->length;
        uint32_t missed = has_misses ? miss_units(pace, place) : 0;
        if (needs->drains)
            issued = MAX_OF(issued, finished);
        issued += needs->issue_units + missed / MISSES_IN_FLIGHT;
        uint32_t addressed = MAX_OF(ready[needs->address_inputs[0]], ready[needs->address_inputs[1]]);
        uint32_t loaded =
            MAX_OF(addressed, issued) + (needs->loads || needs->pops ? LOAD_CYCLES * PACE_UNITS_PER_CYCLE : 0) + missed;
        uint32_t address = run->accessed ? run->accessed[needs - run->needs] : 0;
        if (needs->loads && address) {
            uint32_t stored = forwarded(pace, address, needs->memory_size);
            loaded = MAX_OF(loaded, stored);
        }
        uint32_t first = MAX_OF(ready[needs->inputs[0]], ready[needs->inputs[1]]);
        uint32_t second = MAX_OF(ready[needs->inputs[2]], loaded);
        done = MAX_OF(first, second) + needs->cycles * (uint32_t)PACE_UNITS_PER_CYCLE;
        ready[needs->outputs[0]] = ready[needs->outputs[1]] = done;
        if (needs->stores)
            *store_at(pace, address) = *store_at(pace, address + needs->memory_size - 1) =
                (struct store){address, needs->memory_size, done};
        finished = MAX_OF(finished, done);
    }
    pace->issued = issued;
    pace->finished = finished;
    return done;
}

static void follow_branch(struct pace *pace, const struct block_run *run, uint32_t start, uint32_t done)
{
    if (run->needs[run->count - 1].is_predicted && !predict(pace, run->address, run->next))
        pace->issued = done + MISPREDICTION_CYCLES * PACE_UNITS_PER_CYCLE;
    if (run->was_taken) {
        pace->issued = MAX_OF(pace->issued, start + PACE_UNITS_PER_CYCLE);
        pace->history = pace->history << HISTORY_SHIFT ^ ((run->next ^ run->address << 3) & 0xfff);
    }
}

static void move_window(struct pace *pace, size_t count)
{
    pace->window_fill += (uint32_t)count;
    if (pace->window_fill >= HALF_WINDOW) {
        pace->issued = MAX_OF(pace->issued, pace->window[0]);
        pace->window[0] = pace->window[1];
        pace->window[1] = pace->finished;
        pace->window_fill = 0;
    }
}

void pace_add_block(struct pace *pace, const struct block_run *run)
{
    uint64_t rested = run->instructions - run->count - pace->instructions;
    if (rested)
        pace->issued = pace->finished += (uint32_t)(rested * pace->rate >> PACE_RATE_SHIFT);
    pace->instructions = run->instructions;
    uint32_t start = pace->issued, finished = pace->finished;
    follow_branch(pace, run, start, pace->miss_count ? schedule(pace, run, true) : schedule(pace, run, false));
    move_window(pace, run->count);

    if (pace->miss_count)
        pace->calm_from = run->instructions + 2 * (uint64_t)HALF_WINDOW;
    pace->miss_count = 0;
    if (run->instructions < pace->calm_from)
        return;
    pace->calm_units += pace->finished - finished;
    pace->calm_instructions += (uint32_t)run->count;
    if (pace->calm_instructions >= CALM_INSTRUCTIONS) {
        pace->rate = ((uint64_t)pace->calm_units << PACE_RATE_SHIFT) / pace->calm_instructions;
        pace->is_modelling = false;
    }
}

void pace_take_back(struct pace *pace, uint64_t instructions, uint64_t stall_cycles)
{
    pace->stalled -= stall_cycles * PACE_UNITS_PER_CYCLE;
    if (instructions < pace->instructions) {
        pace->finished = (uint32_t)(pace->finished * instructions / pace->instructions);
        pace->instructions = instructions;
    }
}
