/* A private copy of the pages that one trace touches. Stores go to the copy, never to the process. */
#pragma once

#include "collect/lookahead/read_ahead.h"

enum {
    VIEW_PAGE_SIZE = 4096,
    VIEW_MOST_PAGES = 384,
    VIEW_SLOTS = 1024,
    VIEW_SHORTCUTS = 256,
    VIEW_MOST_DEFERRED = 6,
};

/* Fills `bytes` with the VIEW_PAGE_SIZE at `address`. False if they cannot be read. */
typedef bool page_reader(void *context, uint64_t address, void *bytes);

struct view_page {
    uint64_t number;
    uint32_t slot;
    bool has_unknown; /* else `unknown` is not set up */
    bool holds_code;
    bool is_unused; /* read ahead, and not asked for yet */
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

/* To a page that is wholly known and holds no code. */
struct view_shortcut {
    uint64_t last; /* the page's last address, or 0 */
    uint8_t *bytes;
};

struct memory_view {
    page_reader *read;
    void *context;
    size_t page_count, deferred_count;
    struct view_transfer deferred[VIEW_MOST_DEFERRED]; /* still to be applied to each page that is read, oldest first */
    struct view_range untouched; /* unknown bytes that the owner watches: a store into them sets the size to 0 */
    struct process_memory process;
    struct read_ahead ahead;
    struct view_shortcut shortcuts[VIEW_SHORTCUTS];
    struct view_page *slots[VIEW_SLOTS];
    struct view_page pages[VIEW_MOST_PAGES];
};

enum view_result {
    VIEW_KNOWN,
    VIEW_UNKNOWN,    /* some of the bytes are */
    VIEW_UNREADABLE, /* the thread would fault here, or the page is the kernel's to fill */
    VIEW_FULL,
    VIEW_CODE_CHANGED, /* a store into a page that this trace runs */
};

/* Forgets all pages, and may read some ahead, so hold the thread first. The view must be all zeros at first.
 * Without `read` it shows a process, and `context` points to the pid_t of one of its threads. */
void memory_view_reset(struct memory_view *view, page_reader *read, void *context);

static inline bool memory_view_shows_process(const struct memory_view *view)
{
    return !view->read;
}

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

static inline struct view_shortcut *memory_view_shortcut(struct memory_view *view, uint64_t address)
{
    return &view->shortcuts[address / VIEW_PAGE_SIZE % VIEW_SHORTCUTS];
}

/* Eight bytes to read or write in place, if they are known and lie in one page that is at hand and holds no code. */
uint8_t *memory_view_word_slowly(struct memory_view *view, uint64_t address);

/* The same, if there is a shortcut to the page. */
static inline uint8_t *memory_view_word(struct memory_view *view, uint64_t address)
{
    const struct view_shortcut *shortcut = memory_view_shortcut(view, address);
    if (__builtin_expect(((address + 7) | (VIEW_PAGE_SIZE - 1)) != shortcut->last, 0))
        return NULL;
    return shortcut->bytes + address % VIEW_PAGE_SIZE;
}
