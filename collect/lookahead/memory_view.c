#include "collect/lookahead/memory_view.h"

#include <string.h>

enum {
    MOST_BYTES_AT_ONCE = 8 * VIEW_PAGE_SIZE
};

/* Takes the next free page, whose bytes have been read. */
static struct view_page *add_page(struct memory_view *view, uint64_t number)
{
    size_t slot = memory_view_home(number);
    while (view->slots[slot])
        slot = (slot + 1) % VIEW_SLOTS;
    struct view_page *page = &view->pages[view->page_count++];
    page->number = number;
    page->slot = (uint32_t)slot;
    page->has_unknown = page->holds_code = page->is_unused = false;
    return view->slots[slot] = page;
}

static void read_ahead(struct memory_view *view)
{
    struct iovec here[READ_AHEAD_MOST_PAGES], there[READ_AHEAD_MOST_PAGES];
    size_t count = read_ahead_choose(&view->ahead, &view->process, VIEW_PAGE_SIZE, there);
    for (size_t i = 0; i < count; i++)
        here[i] = (struct iovec){view->pages[i].bytes, VIEW_PAGE_SIZE};
    size_t size = process_memory_read_batch(&view->process, here, count, there, count);
    for (size_t i = 0; i < count && i < size / VIEW_PAGE_SIZE; i++)
        add_page(view, (uint64_t)there[i].iov_base / VIEW_PAGE_SIZE)->is_unused = true;
}

void memory_view_reset(struct memory_view *view, page_reader *read, void *context)
{
    for (size_t i = 0; i < view->page_count; i++)
        view->slots[view->pages[i].slot] = NULL;
    memset(view->shortcuts, 0, sizeof view->shortcuts);
    view->page_count = view->deferred_count = view->untouched.size = 0;
    view->read = read;
    view->context = context;
    if (!memory_view_shows_process(view))
        return;
    process_memory_visit(&view->process, *(const pid_t *)context);
    read_ahead(view);
}

static bool read_original(struct memory_view *view, uint64_t address, void *bytes)
{
    if (!memory_view_shows_process(view))
        return view->read(view->context, address, bytes);
    if (process_memory_read(&view->process, address, bytes, VIEW_PAGE_SIZE) != VIEW_PAGE_SIZE)
        return false;
    if (process_memory_is_batchable(&view->process, address))
        read_ahead_note(&view->ahead, address);
    return true;
}

static struct view_range overlap(struct view_range a, struct view_range b)
{
    uint64_t start = MAX_OF(a.start, b.start), end = MIN_OF(a.start + a.size, b.start + b.size);
    return (struct view_range){start, end > start ? end - start : 0};
}

/* The bytes of a fill, from this distance into it. */
static void spell_pattern(uint8_t *bytes, size_t size, uint64_t pattern, uint64_t distance)
{
    unsigned turn = 8 * (unsigned)(distance % 8);
    pattern = pattern >> turn | pattern << (-turn & 63);
    size_t done = 0;
    for (; done + sizeof pattern <= size; done += sizeof pattern)
        memcpy(bytes + done, &pattern, sizeof pattern);
    memcpy(bytes + done, &pattern, size - done);
}

/* The process's page, as the first `count` deferred transfers leave it. That also bounds the depth of recursion. */
static bool read_page(struct memory_view *view, size_t count, uint64_t address, // NOLINT(misc-no-recursion)
                      uint8_t *bytes)
{
    if (!read_original(view, address, bytes))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct view_transfer *transfer = &view->deferred[i];
        struct view_range range =
            overlap((struct view_range){address, VIEW_PAGE_SIZE}, (struct view_range){transfer->to, transfer->size});
        if (range.size && !transfer->is_copy)
            spell_pattern(bytes + (range.start - address), range.size, transfer->pattern, range.start - transfer->to);
        for (size_t done = 0, part; transfer->is_copy && done < range.size; done += part) {
            uint8_t source[VIEW_PAGE_SIZE];
            uint64_t from = transfer->from + (range.start - transfer->to) + done, offset = from % VIEW_PAGE_SIZE;
            if (!read_page(view, i, from - offset, source))
                return false;
            part = MIN_OF(range.size - done, VIEW_PAGE_SIZE - offset);
            memcpy(bytes + (range.start - address) + done, source + offset, part);
        }
    }
    return true;
}

static struct view_page *find_page(const struct memory_view *view, uint64_t number)
{
    size_t slot = memory_view_home(number);
    while (view->slots[slot] && view->slots[slot]->number != number)
        slot = (slot + 1) % VIEW_SLOTS;
    return view->slots[slot];
}

uint8_t *memory_view_word_slowly(struct memory_view *view, uint64_t address)
{
    struct view_page *page = find_page(view, address / VIEW_PAGE_SIZE);
    size_t offset = address % VIEW_PAGE_SIZE;
    if (!page || page->holds_code || page->is_unused || offset > VIEW_PAGE_SIZE - 8)
        return NULL;
    if (!page->has_unknown)
        *memory_view_shortcut(view, address) = (struct view_shortcut){address | (VIEW_PAGE_SIZE - 1), page->bytes};
    else if (page->unknown[offset / 8] | page->unknown[(offset + 7) / 8])
        return NULL;
    return page->bytes + offset;
}

struct view_page *memory_view_page(struct memory_view *view, uint64_t address)
{
    uint64_t number = address / VIEW_PAGE_SIZE;
    struct view_page *page = find_page(view, number);
    if (page && page->is_unused) {
        page->is_unused = false;
        read_ahead_note(&view->ahead, number * VIEW_PAGE_SIZE);
    }
    if (page)
        return page;
    if (view->page_count == VIEW_MOST_PAGES ||
        !read_page(view, view->deferred_count, number * VIEW_PAGE_SIZE, view->pages[view->page_count].bytes))
        return NULL;
    return add_page(view, number);
}

static enum view_result why_no_page(const struct memory_view *view)
{
    return view->page_count == VIEW_MOST_PAGES ? VIEW_FULL : VIEW_UNREADABLE;
}

enum view_result memory_view_load(struct memory_view *view, uint64_t address, void *bytes, size_t size)
{
    enum view_result result = VIEW_KNOWN;
    for (size_t done = 0, part; done < size; done += part) {
        const struct view_page *page = memory_view_page(view, address + done);
        if (!page) {
            memset(bytes, 0, size);
            return why_no_page(view);
        }
        size_t offset = (address + done) % VIEW_PAGE_SIZE;
        part = MIN_OF(size - done, VIEW_PAGE_SIZE - offset);
        memcpy((uint8_t *)bytes + done, page->bytes + offset, part);
        for (size_t i = offset; page->has_unknown && i < offset + part; i++)
            if (page->unknown[i / 8] >> i % 8 & 1)
                result = VIEW_UNKNOWN;
    }
    return result;
}

static void mark(struct view_page *page, size_t offset, size_t size, bool unknown)
{
    if (unknown && !page->has_unknown) {
        memset(page->unknown, 0, sizeof page->unknown);
        page->has_unknown = true;
    }
    for (size_t i = offset; page->has_unknown && i < offset + size; i++)
        page->unknown[i / 8] = (uint8_t)((page->unknown[i / 8] & ~(1u << i % 8)) | (unsigned)unknown << i % 8);
}

enum view_result memory_view_store(struct memory_view *view, uint64_t address, const void *bytes, size_t size)
{
    if (overlap(view->untouched, (struct view_range){address, size}).size)
        view->untouched.size = 0;
    for (size_t done = 0, part; done < size; done += part) {
        struct view_page *page = memory_view_page(view, address + done);
        if (!page)
            return why_no_page(view);
        if (page->holds_code)
            return VIEW_CODE_CHANGED;
        size_t offset = (address + done) % VIEW_PAGE_SIZE;
        part = MIN_OF(size - done, VIEW_PAGE_SIZE - offset);
        if (bytes)
            memcpy(page->bytes + offset, (const uint8_t *)bytes + done, part);
        if (!bytes)
            memory_view_shortcut(view, address + done)->last = 0;
        mark(page, offset, part, !bytes);
    }
    return VIEW_KNOWN;
}

static bool is_refusal(enum view_result result)
{
    return result != VIEW_KNOWN && result != VIEW_UNKNOWN;
}

/* A copy must not spread one unknown byte, such as a struct's padding, over its neighbours. */
static enum view_result copy_bytewise(struct memory_view *view, uint64_t to, uint64_t from, size_t size)
{
    enum view_result result = VIEW_KNOWN;
    for (size_t i = 0; i < size && !is_refusal(result); i++) {
        uint8_t byte;
        result = memory_view_store(view, to + i, memory_view_load(view, from + i, &byte, 1) ? NULL : &byte, 1);
    }
    return result;
}

/* Does the part of a transfer that writes to `range`. */
static enum view_result transfer_now(struct memory_view *view, const struct view_transfer *transfer,
                                     struct view_range range)
{
    enum view_result result = VIEW_KNOWN;
    range = overlap(range, (struct view_range){transfer->to, transfer->size});
    for (uint64_t done = 0, part; done < range.size && !is_refusal(result); done += part) {
        uint8_t bytes[VIEW_PAGE_SIZE];
        uint64_t to = range.start + done, distance = to - transfer->to;
        part = MIN_OF(range.size - done, sizeof bytes);
        if (transfer->is_copy)
            result = memory_view_load(view, transfer->from + distance, bytes, part);
        else
            spell_pattern(bytes, part, transfer->pattern, distance);
        if (result == VIEW_UNKNOWN)
            result = copy_bytewise(view, to, transfer->from + distance, part);
        else if (result == VIEW_KNOWN)
            result = memory_view_store(view, to, bytes, part);
    }
    return result;
}

static bool has_readable_ends(struct memory_view *view, uint64_t start, uint64_t size)
{
    return start + size > start && memory_view_page(view, start) && memory_view_page(view, start + size - 1);
}

enum view_result memory_view_transfer(struct memory_view *view, const struct view_transfer *transfer)
{
    if (!has_readable_ends(view, transfer->to, transfer->size) ||
        (transfer->is_copy && !has_readable_ends(view, transfer->from, transfer->size)))
        return why_no_page(view);
    bool overlaps = transfer->is_copy && transfer->from - transfer->to < transfer->size;
    if (overlaps || transfer->size <= MOST_BYTES_AT_ONCE || view->deferred_count == VIEW_MOST_DEFERRED)
        return transfer_now(view, transfer, (struct view_range){transfer->to, transfer->size});

    /* A source page that is in the view may differ from the process's, so what it holds cannot wait. */
    enum view_result result = VIEW_KNOWN;
    for (size_t i = 0, count = transfer->is_copy ? view->page_count : 0; i < count && !is_refusal(result); i++) {
        struct view_range range = overlap((struct view_range){view->pages[i].number * VIEW_PAGE_SIZE, VIEW_PAGE_SIZE},
                                          (struct view_range){transfer->from, transfer->size});
        range.start += transfer->to - transfer->from;
        result = transfer_now(view, transfer, range);
    }
    for (size_t i = 0; i < view->page_count && !is_refusal(result); i++)
        result =
            transfer_now(view, transfer, (struct view_range){view->pages[i].number * VIEW_PAGE_SIZE, VIEW_PAGE_SIZE});
    view->deferred[view->deferred_count++] = *transfer;
    return result;
}
