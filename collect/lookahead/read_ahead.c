#include "collect/lookahead/read_ahead.h"

#include "base/map.h"

enum {
    LEAST_USES = 6 /* in 16 traces */
};

static int uses_of(const struct page_use *page)
{
    return __builtin_popcount(page->traces);
}

void read_ahead_note(struct read_ahead *ahead, uint64_t address)
{
    struct page_use *first = &ahead->pages[hash_pair(address, 0) % (READ_AHEAD_SLOTS - 1)], *second = first + 1;
    bool takes_second = second->address == address || (first->address != address && uses_of(second) < uses_of(first));
    struct page_use *page = takes_second ? second : first;
    *page = (struct page_use){address, (uint16_t)((page->address == address ? page->traces : 0) | 1)};
}

size_t read_ahead_choose(struct read_ahead *ahead, struct process_memory *memory, size_t page_size,
                         struct iovec chosen[READ_AHEAD_MOST_PAGES])
{
    size_t count = 0;
    for (struct page_use *page = ahead->pages; page < ahead->pages + READ_AHEAD_SLOTS; page++) {
        if (page->traces && uses_of(page) >= LEAST_USES && count < READ_AHEAD_MOST_PAGES) {
            if (process_memory_is_batchable(memory, page->address))
                chosen[count++] = (struct iovec){(void *)page->address, page_size};
            else
                page->traces = 0;
        }
        page->traces = (uint16_t)(page->traces << 1);
    }
    return count;
}
