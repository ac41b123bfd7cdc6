#include "collect/lookahead/emulator.h"

#include "base/clock.h"
#include "base/memory.h"
#include "collect/lookahead/host_float.h"

#include <string.h>
#include <sys/mman.h>

enum {
    BLOCKS_PER_CLOCK_READING = 64,
    HUGE_PAGE_SIZE = 2 << 20,
    PREPARED_PAGES = 64,
    PREPARED_CACHE_BYTES = 128 << 10,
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
        touch(&emulator->cache, offsetof(struct block_cache, storage));
        struct operation operation;
        operation_decode(&operation, (const uint8_t[]){0x48, 0x01, 0xc8}, 3);
    }
    struct block_cache *cache = &emulator->cache;
    touch(cache->storage + cache->size, MIN_OF((size_t)PREPARED_CACHE_BYTES, BLOCK_CACHE_BYTES - cache->size));
}

void emulator_destroy(struct emulator *emulator)
{
    if (!emulator)
        return;
    memory_view_deinit(&emulator->memory);
    munmap(emulator, MAPPED_SIZE);
}

void emulator_begin(struct emulator *emulator, page_reader *read, void *context)
{
    memory_view_reset(&emulator->memory, read, context);
    if (block_cache_trim(&emulator->cache))
        memset(emulator->recent, 0, sizeof emulator->recent);
    emulator->trace_number++;
    pace_begin(&emulator->pace);
    world_begin(&emulator->world);
    emulator->end = TRACE_RUNNING;
    emulator->last_mnemonic = emulator->unknown_source = 0;
    emulator->instructions = emulator->branch_count = 0;
}

static const struct view_page *code_page(struct emulator *emulator, uint64_t address)
{
    struct view_page *page = memory_view_page(&emulator->memory, address);
    if (!page)
        emulator_end(emulator, emulator->memory.page_count == VIEW_MOST_PAGES ? TRACE_TOO_MANY_PAGES : TRACE_FAULT);
    else if (page->has_unknown)
        emulator_end(emulator, TRACE_CODE_CHANGED);
    else
        page->holds_code = true;
    return emulator->end ? NULL : page;
}

/* `earlier` is what an earlier trace found at this address, or NULL. */
static __attribute__((noinline)) const struct block *fetch_block(struct emulator *emulator, uint64_t address,
                                                                 const struct block *earlier)
{
    if (earlier)
        block_prefetch(earlier);
    const struct view_page *page = code_page(emulator, address);
    if (!page)
        return NULL;
    size_t offset = address % VIEW_PAGE_SIZE, left = VIEW_PAGE_SIZE - offset;
    if (earlier && earlier->size <= left && memcmp(earlier->bytes, page->bytes + offset, earlier->size) == 0)
        return earlier;
    const struct block *block = block_cache_find(&emulator->cache, page->bytes + offset, left, address);
    uint8_t straddling[ZYDIS_MAX_INSTRUCTION_LENGTH];
    if (!block && left < sizeof straddling && code_page(emulator, address + left)) {
        memory_view_load(&emulator->memory, address, straddling, sizeof straddling);
        block = block_cache_find(&emulator->cache, straddling, sizeof straddling, address);
    }
    if (!block)
        emulator_end(emulator, TRACE_FAULT);
    return block;
}

static inline const struct block *next_block(struct emulator *emulator)
{
    uint64_t address = emulator->cpu.rip;
    struct recent_block *recent = &emulator->recent[(address ^ address >> 13) % RECENT_BLOCKS];
    if (recent->address != address || recent->trace_number != emulator->trace_number || !recent->block)
        *recent =
            (struct recent_block){address, emulator->trace_number,
                                  fetch_block(emulator, address, recent->address == address ? recent->block : NULL)};
    return recent->block;
}

static inline void run_operations(struct emulator *emulator, const struct operation *first, size_t count)
{
    uint64_t address = emulator->cpu.rip;
    for (const struct operation *operation = first; operation < first + count; operation++) {
        emulator->cpu.rip = address + operation->length;
        emulator->tainted = false;
        operation->run(emulator, operation);
        if (emulator->end) {
            emulator->cpu.rip = address;
            emulator->last_mnemonic = operation->mnemonic;
            count = (size_t)(operation - first);
            break;
        }
        address += operation->length;
    }
    emulator->instructions += count;
}

void emulator_run(struct emulator *emulator, const struct trace_limits *limits)
{
    if (emulator->end == TRACE_FULL && emulator->branch_count < TRACE_MOST_BRANCHES)
        emulator->end = TRACE_RUNNING;
    for (unsigned blocks = 1; !emulator->end; blocks++) {
        size_t before = emulator->branch_count;
        uint64_t address = emulator->cpu.rip;
        const struct block *block = next_block(emulator);
        if (!block)
            break;
        run_operations(emulator, block->operations, block->count);
        size_t count = emulator->branch_count;
        if (emulator->pace.is_modelling && !emulator->end)
            pace_add_block(&emulator->pace,
                           &(struct block_run){block->operations, block->count, address, emulator->cpu.rip,
                                               emulator->instructions, count > before});
        if (count == TRACE_MOST_BRANCHES || (count > before && count >= limits->branches &&
                                             pace_has_reached(&emulator->pace, emulator->instructions, limits->cycles)))
            emulator_end(emulator, TRACE_FULL);
        if (blocks % BLOCKS_PER_CLOCK_READING == 0 && limits->deadline && nanoseconds_now() >= limits->deadline)
            emulator_end(emulator, TRACE_OUT_OF_TIME);
    }
    float_settle(emulator);
}

uint64_t emulator_cycles(const struct emulator *emulator)
{
    return pace_units(&emulator->pace, emulator->instructions) / PACE_UNITS_PER_CYCLE;
}

void emulator_step(struct emulator *emulator)
{
    const struct block *block = emulator->end ? NULL : next_block(emulator);
    if (block)
        run_operations(emulator, block->operations, 1);
    float_settle(emulator);
    if (emulator->branch_count == TRACE_MOST_BRANCHES)
        emulator_end(emulator, TRACE_FULL);
}
