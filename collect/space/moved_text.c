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

static bool is_anonymous_code(const struct region *region)
{
    return region && region->module && region->module->kind == MODULE_OTHER;
}

static const struct region *adjoining_below(const struct address_space *space, uint64_t start)
{
    const struct region *below = address_space_find(space, start - 1);
    return below && below->end == start ? below : NULL;
}

/* V8 maps some of its own file's code a second time, amid what it compiles. */
static bool is_second_view(const struct address_space *space, const struct region *code)
{
    VECTOR_EACH(other, &space->regions)
        if (other->module == code->module && other->bias != code->bias)
            return true;
    return false;
}

/*
 * A loaded file has its headers before its code and its data after it, so what adjoins the code lies within the file's
 * image. Small pages could still be a JIT's, beside a file that no loader mapped. A JIT mostly keeps them writable.
 */
static bool continues(const struct address_space *space, const struct region *anonymous, const struct region *code,
                      bool was_attached)
{
    return is_whole_huge_pages(anonymous) || (was_attached && !anonymous->is_writable && !is_second_view(space, code));
}

/* After attaching, perf lists what is left of the code, with the copies between or beside the pieces. */
static struct region joined_to_code_below(const struct address_space *space, struct region anonymous, bool was_attached)
{
    const struct region *below = adjoining_below(space, anonymous.start);
    if (anonymous.module && is_file(below) && !is_file(address_space_find(space, anonymous.start)) &&
        continues(space, &anonymous, below, was_attached)) {
        anonymous.module = below->module;
        anonymous.program = below->program;
        anonymous.bias = below->bias;
    }
    return anonymous;
}

static struct region joined_to_copies_below(const struct address_space *space, struct region code, bool was_attached)
{
    for (const struct region *below; is_anonymous_code(below = adjoining_below(space, code.start));) {
        const struct region *beyond = adjoining_below(space, below->start);
        bool fills_hole = beyond && beyond->module == code.module && beyond->bias == code.bias;
        if (code.start + code.bias < below->end - below->start ||
            !(fills_hole || continues(space, below, &code, was_attached)))
            break;
        code.start = below->start;
    }
    return code;
}

bool moved_text_map(struct address_space *space, const struct region *region, const struct module *program,
                    bool was_attached)
{
    struct region joined = is_file(region) ? joined_to_copies_below(space, *region, was_attached)
                                           : joined_to_code_below(space, *region, was_attached);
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
