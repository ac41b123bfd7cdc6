#include "collect/space/moved_text.h"

static const uint64_t HUGE_PAGE_BYTES = UINT64_C(2) << 20;

static bool is_file(const struct region *region)
{
    return region && region->module && region->module->kind == MODULE_FILE;
}

static bool is_whole_huge_pages(const struct region *region)
{
    return region->start % HUGE_PAGE_BYTES == 0 && region->end % HUGE_PAGE_BYTES == 0;
}

/* A program is never unloaded. A library may have been, so its copy must be huge pages that fit its code. */
static bool is_copy_of(const struct region *anonymous, const struct region *code, const struct module *program)
{
    if (!is_file(code))
        return false;
    if (code->module == program)
        return true;
    bool fits = anonymous->end <= code->end ||
                (anonymous->end - code->end < HUGE_PAGE_BYTES && code->start % HUGE_PAGE_BYTES == 0);
    return is_whole_huge_pages(anonymous) && anonymous->start >= code->start && fits;
}

/* After attaching, perf lists what is left of the code, with the huge pages between or beside the pieces. */
static struct region joined_to_code_below(const struct address_space *space, struct region anonymous)
{
    const struct region *below = address_space_find(space, anonymous.start - 1);
    if (anonymous.module && is_whole_huge_pages(&anonymous) && is_file(below) && below->end == anonymous.start &&
        !is_file(address_space_find(space, anonymous.start))) {
        anonymous.module = below->module;
        anonymous.program = below->program;
        anonymous.bias = below->bias;
    }
    return anonymous;
}

static struct region joined_to_copy_below(const struct address_space *space, struct region code)
{
    const struct region *below = address_space_find(space, code.start - 1);
    if (below && below->module->kind == MODULE_OTHER && below->end == code.start && is_whole_huge_pages(below) &&
        code.start + code.bias >= below->end - below->start)
        code.start = below->start;
    return code;
}

bool moved_text_map(struct address_space *space, const struct region *region, const struct module *program)
{
    struct region joined =
        is_file(region) ? joined_to_copy_below(space, *region) : joined_to_code_below(space, *region);
    if (is_file(&joined))
        return address_space_map(space, &joined);

    VECTOR(struct region) kept = {0};
    size_t first = VECTOR_COUNT_UP_TO(&space->regions, region->start);
    for (size_t i = first ? first - 1 : 0; i < space->regions.count && space->regions.items[i].start < region->end; i++)
        if (space->regions.items[i].end > region->start && is_copy_of(region, &space->regions.items[i], program))
            VECTOR_PUSH(&kept, space->regions.items[i]);
    bool changed = address_space_map(space, region);
    VECTOR_EACH(code, &kept)
        address_space_map(space, code);
    VECTOR_DEINIT(&kept);
    return changed;
}
