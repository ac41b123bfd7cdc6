#include "collect/lookahead/emulator.h"

#include "base/memory.h"

#include <string.h>
#include <time.h>

enum {
    BLOCKS_PER_CLOCK_READING = 64
};

struct emulator *emulator_create(void)
{
    return NEW(struct emulator);
}

void emulator_destroy(struct emulator *emulator)
{
    if (emulator)
        block_cache_deinit(&emulator->cache);
    free(emulator);
}

void emulator_begin(struct emulator *emulator, page_reader *read, void *context)
{
    memory_view_reset(&emulator->memory, read, context);
    if (block_cache_trim(&emulator->cache))
        memset(emulator->recent, 0, sizeof emulator->recent);
    emulator->trace_number++;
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

static bool is_past(uint64_t deadline)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec >= deadline;
}

void emulator_run(struct emulator *emulator, const struct trace_limits *limits)
{
    if (emulator->end == TRACE_FULL && emulator->branch_count < TRACE_MOST_BRANCHES)
        emulator->end = TRACE_RUNNING;
    for (unsigned blocks = 1; !emulator->end; blocks++) {
        size_t before = emulator->branch_count;
        const struct block *block = next_block(emulator);
        if (block)
            run_operations(emulator, block->operations, block->count);
        size_t count = emulator->branch_count;
        if (count == TRACE_MOST_BRANCHES ||
            (count > before && count >= limits->branches && emulator->instructions >= limits->instructions))
            emulator_end(emulator, TRACE_FULL);
        if (blocks % BLOCKS_PER_CLOCK_READING == 0 && limits->deadline && is_past(limits->deadline))
            emulator_end(emulator, TRACE_OUT_OF_TIME);
    }
}

void emulator_step(struct emulator *emulator)
{
    const struct block *block = emulator->end ? NULL : next_block(emulator);
    if (block)
        run_operations(emulator, block->operations, 1);
    if (emulator->branch_count == TRACE_MOST_BRANCHES)
        emulator_end(emulator, TRACE_FULL);
}
