/* Copies of the pages that unwinding has read from running processes. They still serve once a process has ended. */
#pragma once

#include "binary/unwind/stack_effect.h"

struct page_cache;

struct page_cache *page_cache_create(void);
/*
 * Reads a thread's memory as it was at `time` or later, or else as it was last seen. `owner` tells address spaces
 * apart. Valid until the next call.
 */
struct memory_reader page_cache_reader(struct page_cache *cache, uint64_t owner, int32_t pid, int32_t tid,
                                       uint64_t time);
void page_cache_destroy(struct page_cache *cache);
