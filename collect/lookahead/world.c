#include "collect/lookahead/world.h"

#include "base/clock.h"
#include "base/text.h"
#include "collect/lookahead/emulator.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

enum {
    MOST_COPY_ATTEMPTS = 4
};

/* The recorder's own. */
static struct view_range vdso_code, vdso_data;
static uint32_t readable_pages;

/* Pages of clocks that are not in use raise SIGBUS. A system call that reads one just fails. */
static void find_readable_pages(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return;
    for (size_t page = 0; page < vdso_data.size / WORLD_PAGE_SIZE; page++)
        if (write(ends[1], (const void *)(vdso_data.start + page * WORLD_PAGE_SIZE), 1) == 1)
            readable_pages |= 1u << page;
    close(ends[0]);
    close(ends[1]);
}

void world_find_vdso(void)
{
    CLEANUP(memory_map_deinit) struct memory_map map = {0};
    memory_map_read(&map, gettid());
    VECTOR_EACH(mapping, &map.mappings) {
        uint64_t start = mapping->record.start, end = start + mapping->record.length;
        if (strcmp(mapping->path, "[vdso]") == 0) {
            vdso_code = (struct view_range){start, end - start};
        } else if (text_starts_with(mapping->path, "[vvar")) {
            /* Since Linux 6.13 it is two mappings, side by side. */
            vdso_data.start = vdso_data.size ? vdso_data.start : start;
            vdso_data.size = MIN_OF(end - vdso_data.start, (uint64_t)WORLD_MOST_PAGES * WORLD_PAGE_SIZE);
        }
    }
    find_readable_pages();
}

void world_begin(struct world *world)
{
    world->start_time = __builtin_ia32_rdtsc();
    world->data_size = world->copied_pages = 0;
}

bool world_adopts(struct emulator *emulator, uint64_t address)
{
    struct world *world = &emulator->world;
    uint64_t running = emulator->cpu.rip / WORLD_PAGE_SIZE * WORLD_PAGE_SIZE;
    uint8_t code[WORLD_PAGE_SIZE];
    if (world->is_withheld || memory_view_load(&emulator->memory, running, code, sizeof code) != VIEW_KNOWN)
        return false;
    for (uint64_t own = vdso_code.start; own < vdso_code.start + vdso_code.size; own += WORLD_PAGE_SIZE) {
        if (memcmp(code, (const void *)own, sizeof code) == 0) {
            world->data_start = vdso_data.start + (running - own);
            world->data_size = vdso_data.size;
        }
    }
    return world_holds(world, address);
}

/*
 * A copy from the middle of an update would keep the vDSO waiting at its sequence lock. Our own reading of the clock
 * waits for that lock, so a page that is the same before and after it is whole.
 */
static bool copy_page(uint8_t *copy, const void *page)
{
    for (unsigned attempt = 0; attempt < MOST_COPY_ATTEMPTS; attempt++) {
        memcpy(copy, page, WORLD_PAGE_SIZE);
        nanoseconds_now();
        if (memcmp(copy, page, WORLD_PAGE_SIZE) == 0)
            return true;
    }
    return false;
}

bool world_load(struct world *world, uint64_t address, void *bytes, size_t size)
{
    uint64_t page = (address - world->data_start) / WORLD_PAGE_SIZE, offset = address % WORLD_PAGE_SIZE;
    if (!(readable_pages >> page & 1) || offset + size > WORLD_PAGE_SIZE)
        return false;
    if (!(world->copied_pages >> page & 1) &&
        !copy_page(world->pages[page], (const void *)(vdso_data.start + page * WORLD_PAGE_SIZE)))
        return false;
    world->copied_pages |= 1u << page;
    memcpy(bytes, world->pages[page] + offset, size);
    return true;
}
