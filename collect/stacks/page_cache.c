#include "collect/stacks/page_cache.h"

#include "base/clock.h"
#include "base/map.h"
#include "collect/live/process_memory.h"

#include <string.h>

enum {
    PAGE_BYTES = 4096,
    MOST_PAGES = 2048,
};

struct cached_page {
    uint64_t address, owner;
    uint64_t time;  /* of the last attempt */
    uint8_t *bytes; /* NULL if none succeeded */
};

struct page_cache {
    struct process_memory memory;
    MAP(struct cached_page) pages;
    uint64_t owner, time;
    int32_t pid, tid;
};

struct page_cache *page_cache_create(void)
{
    return NEW(struct page_cache);
}

static void forget_pages(struct page_cache *cache)
{
    VECTOR_EACH(page, &cache->pages)
        free(page->bytes);
    MAP_DEINIT(&cache->pages);
}

static bool fetch(struct page_cache *cache, int32_t thread, uint64_t address, uint8_t bytes[PAGE_BYTES])
{
    process_memory_visit(&cache->memory, thread);
    cache->memory.spares_untouched = true;
    return process_memory_read(&cache->memory, address, bytes, PAGE_BYTES) == PAGE_BYTES;
}

static const uint8_t *page_at(struct page_cache *cache, uint64_t address)
{
    if (cache->pages.count >= MOST_PAGES)
        forget_pages(cache);
    struct cached_page *page = MAP_PUT(&cache->pages, address, cache->owner);
    if (page->time && page->time >= cache->time)
        return page->bytes;
    page->time = MAX_OF(nanoseconds_now(), cache->time);
    uint8_t bytes[PAGE_BYTES];
    /* Either of the two threads may have ended. */
    if (fetch(cache, cache->pid, address, bytes) ||
        (cache->tid != cache->pid && fetch(cache, cache->tid, address, bytes))) {
        free(page->bytes);
        page->bytes = memory_copy(bytes, sizeof bytes);
    }
    return page->bytes;
}

static size_t read_pages(void *context, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        size_t offset = (address + done) % PAGE_BYTES, part = MIN_OF(size - done, PAGE_BYTES - offset);
        const uint8_t *page = page_at(context, address + done - offset);
        if (!page)
            break;
        memcpy((uint8_t *)bytes + done, page + offset, part);
        done += part;
    }
    return done;
}

struct memory_reader page_cache_reader(struct page_cache *cache, uint64_t owner, int32_t pid, int32_t tid,
                                       uint64_t time)
{
    cache->owner = owner;
    cache->pid = pid;
    cache->tid = tid;
    cache->time = time;
    return (struct memory_reader){read_pages, cache};
}

void page_cache_destroy(struct page_cache *cache)
{
    forget_pages(cache);
    process_memory_deinit(&cache->memory);
    free(cache);
}
