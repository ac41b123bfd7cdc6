#include "collect/lookahead/explore.h"

#include "base/vector.h"

enum {
    MOST_BYTES_AT_ONCE = 384 << 10,
    /* The rest of the cache is left for code that really runs. */
    MOST_BYTES_IN_ALL = BLOCK_CACHE_BYTES / 3 * 2,
};

static void add_successors(u64_vector *queue, const struct block *block, uint64_t address)
{
    const struct operation *last = &block->operations[block->count - 1];
    /* Also after a jump: that is where the cases of a switch are. */
    if (last->mnemonic != ZYDIS_MNEMONIC_RET)
        VECTOR_PUSH(queue, address + block->size);
    if (last->ends_block && last->mnemonic != ZYDIS_MNEMONIC_RET && last->operands[0].kind == OPERAND_IMMEDIATE)
        VECTOR_PUSH(queue, address + block->size + last->immediate);
    for (size_t i = 0; i + 1 < block->count && block->operations[i].mnemonic == ZYDIS_MNEMONIC_NOP; i++)
        VECTOR_PUSH(queue, address += block->operations[i].length);
}

static void explore(struct block_cache *cache, pid_t process, u64_vector *queue)
{
    size_t limit = MIN_OF(cache->size + MOST_BYTES_AT_ONCE, (size_t)MOST_BYTES_IN_ALL);
    /* Blocks are found by their bytes, so whatever is read from a running process can do no harm. */
    uint8_t page[VIEW_PAGE_SIZE];
    uint64_t page_address = UINT64_MAX;
    for (size_t i = 0; i < queue->count && cache->size < limit; i++) {
        uint64_t address = queue->items[i], offset = address % VIEW_PAGE_SIZE;
        if (address - offset != page_address && !memory_view_read_process(&process, address - offset, page)) {
            page_address = UINT64_MAX;
            continue;
        }
        page_address = address - offset;
        struct block *block = block_cache_find(cache, page + offset, VIEW_PAGE_SIZE - offset, address);
        if (block && !block->is_explored) {
            block->is_explored = true;
            add_successors(queue, block, address);
        }
    }
}

void explore_trace(struct emulator *emulator, pid_t process)
{
    if (emulator->cache.size >= MOST_BYTES_IN_ALL)
        return;
    CLEANUP(u64_vector_deinit) u64_vector queue = {0};
    for (const struct recent_block *recent = emulator->recent; recent < emulator->recent + RECENT_BLOCKS; recent++)
        if (recent->trace_number == emulator->trace_number && recent->block && !recent->block->is_explored)
            VECTOR_PUSH(&queue, recent->address);
    explore(&emulator->cache, process, &queue);
}

void explore_from(struct emulator *emulator, pid_t process, uint64_t address)
{
    CLEANUP(u64_vector_deinit) u64_vector queue = {0};
    VECTOR_PUSH(&queue, address);
    explore(&emulator->cache, process, &queue);
}
