#include "collect/lookahead/fetch.h"

#include "collect/lookahead/emulator.h"

#include <emmintrin.h>
#include <string.h>

enum {
    PREFETCH_DISTANCE = 4, /* in blocks that are new to the trace */
    COMPARISONS_AHEAD = 16,
};

void fetch_begin(struct fetcher *fetcher, bool may_trust)
{
    fetcher->may_trust = may_trust;
    fetcher->region_count = fetcher->trusted_count = fetcher->span_count = fetcher->region.size = 0;
    memset(fetcher->span_slots, 0, sizeof fetcher->span_slots);
}

static struct code_region find_region(struct emulator *emulator, uint64_t address)
{
    struct fetcher *fetcher = &emulator->fetcher;
    for (size_t i = 0; i < MIN_OF(fetcher->region_count, (size_t)FETCH_REGIONS); i++)
        if (address - fetcher->regions[i].start < fetcher->regions[i].size)
            return fetcher->regions[i];
    struct code_region found = {.start = address - address % VIEW_PAGE_SIZE, .size = VIEW_PAGE_SIZE};
    struct region region;
    if (memory_view_shows_process(&emulator->memory) &&
        process_memory_find_code(&emulator->memory.process, address, &region))
        found = (struct code_region){region.start, region.end - region.start,
                                     region.file + region.offset - region.start, true};
    return fetcher->regions[fetcher->region_count++ % FETCH_REGIONS] = found;
}

static bool trust(struct fetcher *fetcher, struct block *block, uint64_t address)
{
    uint64_t page = address / VIEW_PAGE_SIZE, end = address + block->size;
    if (!fetcher->may_trust || !fetcher->region.is_file || end - fetcher->region.start > fetcher->region.size ||
        fetcher->trusted_count == FETCH_MOST_TRUSTED || fetcher->span_count == COUNT_OF(fetcher->spans))
        return false;
    size_t slot = page * 0x9e3779b97f4a7c15 >> 32 & (FETCH_PAGE_SLOTS - 1);
    while (fetcher->span_slots[slot] && fetcher->spans[fetcher->span_slots[slot] - 1].start / VIEW_PAGE_SIZE != page)
        slot = (slot + 1) % FETCH_PAGE_SLOTS;
    if (!fetcher->span_slots[slot]) {
        fetcher->spans[fetcher->span_count++] = (struct code_span){address, end, NULL};
        fetcher->span_slots[slot] = (uint16_t)fetcher->span_count;
    }
    struct code_span *span = &fetcher->spans[fetcher->span_slots[slot] - 1];
    span->start = MIN_OF(span->start, address);
    span->end = MAX_OF(span->end, end);
    if (fetcher->trusted_count >= PREFETCH_DISTANCE)
        fetcher->trusted[fetcher->trusted_count - PREFETCH_DISTANCE].block->later = block;
    fetcher->trusted[fetcher->trusted_count++] = (struct trusted_block){
        block, block_bytes(block), block->size, address % VIEW_PAGE_SIZE, (uint16_t)(span - fetcher->spans)};
    return true;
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
    memory_view_shortcut(&emulator->memory, address)->last = 0;
    return emulator->end ? NULL : page;
}

static struct block *reuse_or_decode(struct block_cache *cache, struct block *earlier, uint64_t place,
                                     const uint8_t *code, size_t size)
{
    bool is_same = earlier && earlier->size <= size && memcmp(block_bytes(earlier), code, earlier->size) == 0;
    return is_same ? earlier : block_cache_add(cache, place, code, size);
}

static struct block *read_block(struct emulator *emulator, struct block *earlier, uint64_t place, uint64_t address)
{
    const struct view_page *page = code_page(emulator, address);
    if (!page)
        return NULL;
    size_t offset = address % VIEW_PAGE_SIZE, left = VIEW_PAGE_SIZE - offset;
    struct block *block = reuse_or_decode(&emulator->cache, earlier, place, page->bytes + offset, left);
    uint8_t straddling[ZYDIS_MAX_INSTRUCTION_LENGTH];
    if (!block && left < sizeof straddling && code_page(emulator, address + left)) {
        memory_view_load(&emulator->memory, address, straddling, sizeof straddling);
        block = reuse_or_decode(&emulator->cache, earlier, place, straddling, sizeof straddling);
    }
    if (!block)
        emulator_end(emulator, TRACE_FAULT);
    return block;
}

struct block *fetch_block(struct emulator *emulator, struct block *guess)
{
    struct fetcher *fetcher = &emulator->fetcher;
    uint64_t address = emulator->cpu.rip;
    if (address - fetcher->region.start >= fetcher->region.size)
        fetcher->region = find_region(emulator, address);
    uint64_t place = address + fetcher->region.bias;
    struct block *block = guess && guess->place == place ? guess : block_cache_find(&emulator->cache, place);
    if (block && block->trace_number == emulator->trace_number && block->address == address)
        return block;
    if (block && trust(fetcher, block, address)) {
        block_prefetch(block->later);
        __builtin_prefetch(block->successors[0]);
        __builtin_prefetch(block->successors[1]);
    } else if (!(block = read_block(emulator, block, place, address))) {
        return NULL;
    }
    block->address = address;
    block->trace_number = emulator->trace_number;
    return block;
}

/* Points as many spans as fit, from `first` on, at the process's bytes. Returns the one after them, or NULL. */
static struct code_span *read_spans(struct emulator *emulator, struct code_span *first)
{
    struct fetcher *fetcher = &emulator->fetcher;
    struct iovec parts[COUNT_OF(fetcher->spans)];
    size_t count = 0, used = 0;
    struct code_span *span = first;
    for (; span < fetcher->spans + fetcher->span_count && used + span->end - span->start <= FETCH_BATCH_BYTES; span++) {
        size_t size = span->end - span->start;
        const struct view_page *page = memory_view_plain_page(&emulator->memory, span->start, size);
        if (page && page->holds_code) {
            span->now = page->bytes + span->start % VIEW_PAGE_SIZE;
            continue;
        }
        parts[count++] = (struct iovec){(void *)span->start, size};
        span->now = fetcher->batch + used;
        used += size;
    }
    struct iovec here = {fetcher->batch, used};
    return process_memory_read_batch(&emulator->memory.process, &here, 1, parts, count) == used ? span : NULL;
}

/* A bit for each byte that is. */
static uint32_t same_sixteen(const uint8_t *a, const uint8_t *b)
{
    return (uint32_t)_mm_movemask_epi8(
        _mm_cmpeq_epi8(_mm_loadu_si128((const void *)a), _mm_loadu_si128((const void *)b)));
}

/* Blocks are short and of every length, which memcmp's branches mispredict. Both have room to read past the end. */
static bool has_same_bytes(const struct trusted_block *block, const struct code_span *span)
{
    const uint8_t *bytes = block->bytes, *now = span->now + (block->offset - span->start % VIEW_PAGE_SIZE);
    for (size_t at = 0; at < block->size; at += FETCH_COMPARED_BYTES) {
        uint64_t same = same_sixteen(bytes + at, now + at) | same_sixteen(bytes + at + 16, now + at + 16) << 16;
        if ((size_t)__builtin_ctzll(~same) < MIN_OF(block->size - at, (size_t)FETCH_COMPARED_BYTES))
            return false;
    }
    return true;
}

bool fetch_confirm(struct emulator *emulator)
{
    struct fetcher *fetcher = &emulator->fetcher;
    if (!fetcher->may_trust)
        return true;
    fetcher->may_trust = false;
    for (struct code_span *first = fetcher->spans, *end; first < fetcher->spans + fetcher->span_count; first = end) {
        if (!(end = read_spans(emulator, first)))
            return false;
        for (size_t i = 0; i < fetcher->trusted_count; i++) {
            const struct code_span *span = &fetcher->spans[fetcher->trusted[i].span];
            __builtin_prefetch(fetcher->trusted[MIN_OF(i + COMPARISONS_AHEAD, fetcher->trusted_count - 1)].bytes);
            if (span >= first && span < end && !has_same_bytes(&fetcher->trusted[i], span))
                return false;
        }
    }
    return true;
}
