#include "collect/lookahead/code_pages.h"

#include "collect/lookahead/memory_view.h"

#include <string.h>

static size_t slot_of(uint64_t address)
{
    return memory_view_home(address / VIEW_PAGE_SIZE) % CODE_PAGE_SLOTS;
}

bool code_pages_read(struct code_pages *kept, uint64_t address, void *bytes)
{
    struct kept_page *page = &kept->pages[slot_of(address)];
    if (!kept->process || page->process != kept->process || page->address != address || page->changes)
        return false;
    memcpy(bytes, kept->bytes[slot_of(address)], VIEW_PAGE_SIZE);
    page->was_used = true;
    return true;
}

bool code_pages_confirm(struct code_pages *kept, const struct memory_view *view)
{
    bool is_current = true;
    uint8_t now[VIEW_PAGE_SIZE];
    for (size_t slot = 0; slot < CODE_PAGE_SLOTS; slot++) {
        struct kept_page *page = &kept->pages[slot];
        if (page->was_used &&
            (!view->read(view->context, page->address, now) || memcmp(now, kept->bytes[slot], sizeof now) != 0)) {
            page->changes = true;
            is_current = false;
        }
        page->was_used = false;
    }
    for (const struct view_page *page = view->pages; page < view->pages + view->page_count; page++) {
        uint64_t address = page->number * VIEW_PAGE_SIZE;
        struct kept_page *slot = &kept->pages[slot_of(address)];
        if (!page->holds_code || (slot->process == kept->process && slot->address == address))
            continue;
        *slot = (struct kept_page){.process = kept->process, .address = address};
        memcpy(kept->bytes[slot_of(address)], page->bytes, VIEW_PAGE_SIZE);
    }
    return is_current;
}
