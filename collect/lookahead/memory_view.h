/* A private copy of the pages that one trace touches. Stores go to the copy, never to the process. */
#pragma once

#include "collect/lookahead/code_pages.h"

enum {
    VIEW_PAGE_SIZE = CODE_PAGE_SIZE,
    VIEW_MOST_PAGES = 256,
    VIEW_SLOTS = 1024,
    VIEW_MOST_DEFERRED = 6,
    VIEW_MOST_READ_AHEAD = 64
};

/* Fills `bytes` with the VIEW_PAGE_SIZE at `address`. False if they cannot be read. */
typedef bool page_reader(void *context, uint64_t address, void *bytes);

struct view_page {
    uint64_t number;
    uint32_t slot;
    bool has_unknown; /* else `unknown` is not set up */
    bool is_unused;   /* read ahead, and not asked for yet */
    bool holds_code;
    _Alignas(16) uint8_t bytes[VIEW_PAGE_SIZE];
    uint8_t unknown[VIEW_PAGE_SIZE / 8]; /* a bit for each byte */
};

struct view_range {
    uint64_t start, size;
};

/* A fill, or a copy whose destination does not start inside its source. */
struct view_transfer {
    uint64_t to, size;
    bool is_copy;
    uint64_t from;    /* of a copy */
    uint64_t pattern; /* of a fill: its first eight bytes */
};

/* The last trace that used a page. */
struct page_use {
    uint64_t number, trace_number;
};

struct memory_view {
    page_reader *read;
    void *context;
    size_t page_count, deferred_count;
    struct view_transfer deferred[VIEW_MOST_DEFERRED]; /* still to be applied to each page that is read, oldest first */
    struct view_range untouched; /* unknown bytes that the owner watches: a store into them sets the size to 0 */
    pid_t process;               /* as given to memory_view_read_process, or 0 with another reader */
    uint64_t trace_number;
    struct page_use uses[VIEW_SLOTS];
    struct view_page *slots[VIEW_SLOTS];
    struct view_page pages[VIEW_MOST_PAGES];
    struct code_pages kept_code;
};

enum view_result {
    VIEW_KNOWN,
    VIEW_UNKNOWN,    /* some of the bytes are */
    VIEW_UNREADABLE, /* the thread would fault here, or the page is the kernel's to fill */
    VIEW_FULL,
    VIEW_CODE_CHANGED, /* a store into a page that this trace runs */
};

/*
 * Forgets all pages. The view must be all zeros before its first use. With memory_view_read_process and the same id as
 * last time, it reads the pages that both of the last two traces used in one system call, so stop the thread first.
 */
void memory_view_reset(struct memory_view *view, page_reader *read, void *context);
/* A page_reader whose context points to a pid_t. */
bool memory_view_read_process(void *context, uint64_t address, void *bytes);

/* NULL if the page is unreadable or the view is full. */
struct view_page *memory_view_page(struct memory_view *view, uint64_t address);
enum view_result memory_view_load(struct memory_view *view, uint64_t address, void *bytes, size_t size);
/* With bytes NULL, it makes them unknown. */
enum view_result memory_view_store(struct memory_view *view, uint64_t address, const void *bytes, size_t size);

/* A long one reads no page that the trace does not use, so it notices unreadable memory only at its two ends. */
enum view_result memory_view_transfer(struct memory_view *view, const struct view_transfer *transfer);

static inline size_t memory_view_home(uint64_t number)
{
    return (number ^ number >> 10 ^ number >> 20) % VIEW_SLOTS;
}

/* The usual case: the page is at hand, wholly known, and holds all of `size` bytes. Otherwise NULL. */
static inline struct view_page *memory_view_plain_page(const struct memory_view *view, uint64_t address, size_t size)
{
    struct view_page *page = view->slots[memory_view_home(address / VIEW_PAGE_SIZE)];
    bool plain = page && page->number == address / VIEW_PAGE_SIZE && !page->has_unknown && !page->is_unused &&
                 address % VIEW_PAGE_SIZE + size <= VIEW_PAGE_SIZE;
    return plain ? page : NULL;
}
