#include "collect/lookahead/memory_view.h"

#include <string.h>
#include <sys/uio.h>

void memory_view_reset(struct memory_view *view, page_reader *read, void *context)
{
    for (size_t i = 0; i < view->page_count; i++)
        view->slots[view->pages[i].slot] = NULL;
    view->page_count = 0;
    view->read = read;
    view->context = context;
}

bool memory_view_read_process(void *context, uint64_t address, void *bytes)
{
    struct iovec here = {bytes, VIEW_PAGE_SIZE}, there = {(void *)address, VIEW_PAGE_SIZE};
    return process_vm_readv(*(const pid_t *)context, &here, 1, &there, 1, 0) == VIEW_PAGE_SIZE;
}

struct view_page *memory_view_page(struct memory_view *view, uint64_t address)
{
    uint64_t number = address / VIEW_PAGE_SIZE;
    size_t slot = memory_view_home(number);
    for (; view->slots[slot]; slot = (slot + 1) % VIEW_SLOTS)
        if (view->slots[slot]->number == number)
            return view->slots[slot];
    struct view_page *page = &view->pages[view->page_count];
    if (view->page_count == VIEW_MOST_PAGES || !view->read(view->context, number * VIEW_PAGE_SIZE, page->bytes))
        return NULL;
    view->page_count++;
    page->number = number;
    page->slot = (uint32_t)slot;
    page->has_unknown = page->holds_code = false;
    return view->slots[slot] = page;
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
        mark(page, offset, part, !bytes);
    }
    return VIEW_KNOWN;
}
