#include "collect/lookahead/emulator.h"

#include "base/clock.h"
#include "base/memory.h"
#include "collect/lookahead/host_float.h"
#include "collect/lookahead/run_steps.h"
#include "collect/lookahead/waits.h"

#include <sys/mman.h>
#include <sys/syscall.h>

enum {
    BLOCKS_PER_CLOCK_READING = 64,
    HUGE_PAGE_SIZE = 2 << 20,
    PREPARED_PAGES = 128,
    PREPARED_CACHE_BYTES = 256 << 10,
    SYSTEM_CALL_LENGTH = 2,
    EXPLORING_STEP_BRANCHES = 256,
    MOST_KNOWN_INSTRUCTIONS = 10000, /* in a row, before exploring gives up */
};

#define MAPPED_SIZE ((sizeof(struct emulator) / HUGE_PAGE_SIZE + 1) * HUGE_PAGE_SIZE)

struct emulator *emulator_create(void)
{
    uint8_t *area =
        mmap(NULL, MAPPED_SIZE + HUGE_PAGE_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (area == MAP_FAILED)
        memory_exhausted();
    size_t lead = -(uintptr_t)area % HUGE_PAGE_SIZE;
    if (lead)
        munmap(area, lead);
    munmap(area + lead + MAPPED_SIZE, HUGE_PAGE_SIZE - lead);
    return (struct emulator *)(area + lead);
}

static void touch(void *start, size_t size)
{
    volatile uint8_t *bytes = start;
    for (size_t offset = 0; offset < size; offset += VIEW_PAGE_SIZE)
        bytes[offset] = bytes[offset];
}

void emulator_prepare(struct emulator *emulator, bool huge_pages)
{
    if (emulator->trace_number == 0) {
        /* The cache is emptied soon after it reaches the last two, so they would be mostly waste. */
        if (huge_pages)
            madvise(emulator, MAPPED_SIZE - 2 * (size_t)HUGE_PAGE_SIZE, MADV_HUGEPAGE);
        touch(emulator, offsetof(struct emulator, memory.pages) + PREPARED_PAGES * sizeof(struct view_page));
        touch(&emulator->cache, offsetof(struct block_cache, shapes.items));
        shapes_learn_common(&emulator->cache.shapes);
    }
    struct block_cache *cache = &emulator->cache;
    touch(cache->storage + cache->size, MIN_OF((size_t)PREPARED_CACHE_BYTES, BLOCK_CACHE_BYTES - cache->size));
}

void emulator_destroy(struct emulator *emulator)
{
    if (!emulator)
        return;
    process_memory_deinit(&emulator->memory.process);
    munmap(emulator, MAPPED_SIZE);
}

/* The program has had the caches since the last trace. A table costs less in one sweep than miss by miss. */
static void prefetch_all(const void *start, size_t size)
{
    for (size_t offset = 0; offset < size; offset += 64)
        __builtin_prefetch((const uint8_t *)start + offset, 0, 2);
}

void emulator_begin(struct emulator *emulator, page_reader *read, void *context)
{
    prefetch_all(emulator->memory.slots, sizeof emulator->memory.slots);
    prefetch_all(&emulator->memory.ahead, sizeof emulator->memory.ahead);
    memory_view_reset(&emulator->memory, read, context);
    block_cache_trim(&emulator->cache);
    fetch_begin(&emulator->fetcher, false);
    emulator->trace_number++;
    pace_begin(&emulator->pace);
    world_begin(&emulator->world);
    emulator->end = TRACE_RUNNING;
    emulator->last_mnemonic = emulator->unknown_source = 0;
    emulator->instructions = emulator->branch_count = 0;
}

/* `link` names the block that came next last time. */
static inline struct block *next_block(struct emulator *emulator, struct block **link)
{
    struct block *block = *link;
    if (block && block->address == emulator->cpu.rip && block->trace_number == emulator->trace_number)
        return block;
    block = fetch_block(emulator, block);
    return block ? *link = block : NULL;
}

/* The blocks whose calls have not returned, or the last few of them. */
struct calls {
    size_t depth;
    struct block *blocks[32];
};

/* A function returns to many places, but a call mostly to one. */
static inline struct block **follow(struct calls *calls, struct block *block, bool was_taken)
{
    if (block->returns && calls->depth)
        return &calls->blocks[--calls->depth % COUNT_OF(calls->blocks)]->successors[0];
    if (block->calls)
        calls->blocks[calls->depth++ % COUNT_OF(calls->blocks)] = block;
    return &block->successors[was_taken];
}

/* Runs the operation at cpu.rip by its handler. `accessed` gets the address of its memory operand. */
HOT_INLINE bool run_operation(struct emulator *emulator, const struct operation *operation, uint32_t *accessed)
{
    uint64_t address = emulator->cpu.rip;
    emulator->cpu.rip += operation->length;
    *accessed = (uint32_t)load_address(emulator, operation);
    emulator->tainted = false;
    operation->run(emulator, operation);
    if (!emulator->end)
        return true;
    emulator->cpu.rip = address;
    emulator->last_mnemonic = operation->mnemonic;
    return false;
}

/* Goes on from a step that needs its handler. Returns how many of the block's operations have run at the end. */
static __attribute__((noinline)) size_t finish_block(struct emulator *emulator, const struct block *block,
                                                     const struct step *step, uint32_t *accessed)
{
    for (; step; step = run_steps(emulator, step + 1, block->gprs, accessed)) {
        struct operation decoded;
        if (step->kind != STEP_HANDLER)
            block_decode(&emulator->cache, block, step->start, &decoded);
        emulator->cpu.rip += step->start;
        if (!run_operation(emulator, step->kind == STEP_HANDLER ? block_operation(block, step) : &decoded,
                           &accessed[step->number]))
            return step->number;
        if (step->end == block->size)
            break;
        emulator->cpu.rip = block->address;
    }
    return block->count;
}

static void run_blocks(struct emulator *emulator, const struct trace_limits *limits)
{
    struct block *none = NULL, **link = &none;
    struct calls calls = {0};
    uint32_t addresses[BLOCK_MOST_OPERATIONS] = {0};
    for (unsigned blocks = 1; !emulator->end; blocks++) {
        size_t before = emulator->branch_count;
        uint64_t address = emulator->cpu.rip;
        struct block *block = next_block(emulator, link);
        if (!block)
            break;
        if (emulator->pace.is_modelling)
            pace_expect_block(&emulator->pace, address);
        const struct step *stuck = run_steps(emulator, block->steps, block->gprs, addresses);
        emulator->instructions += stuck ? finish_block(emulator, block, stuck, addresses) : block->count;
        size_t count = emulator->branch_count;
        link = follow(&calls, block, count > before);
        if (emulator->pace.is_modelling && !emulator->end)
            pace_add_block(&emulator->pace,
                           &(struct block_run){block_needs(block), block->count, address, emulator->cpu.rip,
                                               emulator->instructions, count > before, addresses});
        if (count == TRACE_MOST_BRANCHES ||
            (count > before && count >= limits->branches && emulator_cycles(emulator) >= limits->cycles))
            emulator_end(emulator, TRACE_FULL);
        if (blocks % BLOCKS_PER_CLOCK_READING == 0 && limits->deadline && nanoseconds_now() >= limits->deadline)
            emulator_end(emulator, TRACE_OUT_OF_TIME);
    }
    if (emulator->end == TRACE_FULL && limits->cycles)
        waits_take_back(emulator);
    float_settle(emulator);
}

void emulator_run(struct emulator *emulator, const struct trace_limits *limits)
{
    if (emulator->end == TRACE_FULL && emulator->branch_count < TRACE_MOST_BRANCHES)
        emulator->end = TRACE_RUNNING;
    /* Only a trace that can start over may run code on trust. */
    if (emulator->instructions == 0 && memory_view_shows_process(&emulator->memory)) {
        struct cpu_state start = emulator->cpu;
        fetch_begin(&emulator->fetcher, true);
        prefetch_all(emulator->fetcher.spans, sizeof emulator->fetcher.spans / 2);
        run_blocks(emulator, limits);
        if (fetch_confirm(emulator))
            return;
        process_memory_doubt_code(&emulator->memory.process);
        emulator->cpu = start;
        emulator_begin(emulator, emulator->memory.read, emulator->memory.context);
    }
    run_blocks(emulator, limits);
}

/* Acts as if the call had gone well, and had left in its buffer what was there. The kernel is not asked. */
static void pass_system_call(struct cpu_state *cpu)
{
    uint64_t number = cpu->gprs[GPR_RAX];
    bool transfers = number == SYS_read || number == SYS_write || number == SYS_pread64 || number == SYS_pwrite64 ||
                     number == SYS_recvfrom || number == SYS_sendto;
    bool polls = number == SYS_epoll_wait || number == SYS_epoll_pwait || number == SYS_poll;
    cpu->gprs[GPR_RAX] = transfers ? cpu->gprs[GPR_RDX] : polls;
    cpu->rip += SYSTEM_CALL_LENGTH;
}

void emulator_explore(struct emulator *emulator, uint64_t deadline)
{
    if (memory_view_shows_process(&emulator->memory))
        process_memory_visit(&emulator->memory.process, *(const pid_t *)emulator->memory.context);
    emulator->memory.process.spares_untouched = true;
    for (uint64_t last_news = emulator->instructions;
         emulator->instructions - last_news < MOST_KNOWN_INSTRUCTIONS && nanoseconds_now() < deadline;) {
        if (emulator->end == TRACE_SYSTEM_CALL)
            pass_system_call(&emulator->cpu);
        else if (emulator->end != TRACE_FULL && emulator->end != TRACE_OUT_OF_TIME)
            return;
        size_t known = emulator->cache.count;
        emulator->end = TRACE_RUNNING;
        emulator->branch_count = 0;
        run_blocks(emulator, &(struct trace_limits){.branches = EXPLORING_STEP_BRANCHES, .deadline = deadline});
        if (emulator->cache.count > known)
            last_news = emulator->instructions;
    }
}

uint64_t emulator_cycles(const struct emulator *emulator)
{
    return pace_units(&emulator->pace, emulator->instructions) / PACE_UNITS_PER_CYCLE;
}
