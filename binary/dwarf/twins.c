#include "binary/dwarf/twins.h"

#include "base/text.h"
#include "binary/dwarf/twin_reader.h"
#include "binary/symbol_match.h"

struct frame_copy {
    uint64_t original, unused_key;
    const struct source_frame *copy;
};
typedef MAP(struct frame_copy) frame_copies;

static const struct source_frame *copy_frame(struct twins *twins, frame_copies *copies,
                                             const struct source_frame *frame, const char *name)
{
    const struct frame_copy *known = MAP_FIND(copies, (uintptr_t)frame, 0);
    if (known)
        return known->copy;
    struct source_frame *copy = ARENA_NEW(&twins->arena, struct source_frame);
    *copy = *frame;
    if (frame->caller) {
        copy->caller = copy_frame(twins, copies, frame->caller, name);
    } else {
        copy->name = name;
        copy->name_is_symbol = true;
    }
    return MAP_PUT(copies, (uintptr_t)frame, 0)->copy = copy;
}

/* Gives the twin frames of its own, under the name that a compiler will look up. */
static void name_frames(struct twins *twins, struct twin *twin)
{
    struct byte_span stem = symbol_stem(twin->symbol);
    const char *name = arena_copy(&twins->arena, stem.bytes, stem.size);
    AUTO_MAP frame_copies copies = {0};
    twin->source.frame = copy_frame(twins, &copies, twin->source.frame, name);
    VECTOR_EACH(interval, &twin->source.intervals)
        interval->frame = copy_frame(twins, &copies, interval->frame, name);
    VECTOR_EACH(statement, &twin->source.statements)
        statement->frame = copy_frame(twins, &copies, statement->frame, name);
}

static bool have_one_shape(const struct twin *twin, const struct twin *whole)
{
    bool is_same = twin->frames.count == whole->frames.count;
    for (size_t i = 0; is_same && i < twin->frames.count; i++)
        is_same = source_frame_depth(twin->frames.items[i].frame) == source_frame_depth(whole->frames.items[i].frame);
    return is_same;
}

static size_t innermost_at(const struct twin *whole, uint64_t address)
{
    for (size_t i = whole->frames.count; i-- > 1;)
        VECTOR_EACH(range, &whole->frames.items[i].ranges)
            if (address >= range->start && address < range->end)
                return i;
    return 0;
}

/*
 * Equal code that came from equal trees has its inlined calls in the same places. Otherwise those are unknown, and
 * only the lines that can be the function's own are kept.
 */
static void place_frames(struct twin *twin, const struct twin *whole)
{
    bool is_alike = have_one_shape(twin, whole);
    const struct source_frame *root = twin->source.frame;
    struct source_function lines = twin->source;
    twin->source.intervals = (__typeof__(lines.intervals)){0};
    VECTOR_EACH(model, &whole->source.intervals) {
        const struct source_frame *frame =
            is_alike ? twin->frames.items[innermost_at(whole, model->start)].frame : root;
        for (uint64_t address = model->start; address < model->end;) {
            struct source_interval interval = source_interval_at(&lines, address);
            interval.start = address;
            address = interval.end = MIN_OF(interval.end, model->end);
            interval.frame = frame;
            if (!is_alike && (interval.line < root->declaration_line || text_compare(interval.file, root->file)))
                interval.line = interval.discriminator = 0;
            VECTOR_PUSH(&twin->source.intervals, interval);
        }
    }
    VECTOR_DEINIT(&lines.intervals);
    if (!is_alike)
        return;
    AUTO_VECTOR frame_starts starts = {0};
    for (size_t i = 0; i < whole->frames.count; i++)
        VECTOR_EACH(range, &whole->frames.items[i].ranges)
            VECTOR_PUSH(&starts, (struct frame_start){range->start, twin->frames.items[i].frame});
    statements_place(&twin->marked, &starts, &twin->source);
}

static void complete(struct twin *twin, const struct twin *whole)
{
    twin->source.entry = whole->source.entry;
    twin->source.producer = whole->source.producer;
    VECTOR_APPEND(&twin->source.ranges, &whole->source.ranges);
    if (twin->detail == TWIN_HAS_LINES) {
        place_frames(twin, whole);
        for (size_t i = 0; i < twin->calls.count; i++)
            twin->calls.items[i].address = twin->calls.count == whole->calls.count ? whole->calls.items[i].address : 0;
    } else {
        twin->source.frame = whole->source.frame;
        VECTOR_APPEND(&twin->source.intervals, &whole->source.intervals);
        VECTOR_APPEND(&twin->source.statements, &whole->source.statements);
    }
}

static void complete_group(struct twins *twins, struct twin *first, const struct twin *end)
{
    const struct twin *whole = first;
    while (whole < end && whole->detail != TWIN_WHOLE)
        whole++;
    for (struct twin *twin = first; twin < end; twin++) {
        if (whole == end)
            twin->source.frame = NULL;
        else if (twin->detail < TWIN_WHOLE && (twin->detail != TWIN_UNDESCRIBED || twin->thunk))
            complete(twin, whole);
    }
    for (struct twin *twin = first; twin < end; twin++) {
        if (twin->source.frame)
            name_frames(twins, twin);
        VECTOR_SORT_BY_KEY(&twin->calls);
    }
}

static void take_best(struct twins *twins, struct twin_findings *findings)
{
    VECTOR_EACH(match, &findings->matches) {
        struct twin *best = &twins->list.items[match->number], other = *best;
        if (match->twin.detail > best->detail ||
            (match->twin.detail == best->detail && match->twin.distance < best->distance)) {
            *best = match->twin;
            match->twin = other;
        }
    }
    VECTOR_APPEND(&twins->calls, &findings->calls);
    twin_findings_deinit(findings);
}

struct error *twins_describe(struct twins *twins, const struct binary *binary, size_t jobs)
{
    if (!twins->list.count)
        return NULL;
    struct twin_search search;
    twin_search_init(&search, twins);
    AUTO_VECTOR twin_findings_list list = {0};
    struct error *error = source_map_find_twins(&twins->map, binary, &search, jobs, &list);
    VECTOR_DEINIT(&search.names);
    TRY(error);
    VECTOR_EACH(findings, &list)
        take_best(twins, *findings);
    VECTOR_SORT_BY_KEY(&twins->calls);
    for (size_t first = 0, end = 0; first < twins->list.count; first = end) {
        end = VECTOR_COUNT_UP_TO(&twins->list, twins->list.items[first].entry);
        complete_group(twins, twins->list.items + first, twins->list.items + end);
    }
    return NULL;
}

void twin_deinit(struct twin *twin)
{
    VECTOR_DEINIT(&twin->source.ranges);
    VECTOR_DEINIT(&twin->source.intervals);
    VECTOR_DEINIT(&twin->source.statements);
    VECTOR_DEINIT(&twin->marked);
    VECTOR_EACH(frame, &twin->frames)
        VECTOR_DEINIT(&frame->ranges);
    VECTOR_DEINIT(&twin->frames);
    VECTOR_DEINIT(&twin->calls);
}

void twins_deinit(struct twins *twins)
{
    VECTOR_EACH(twin, &twins->list)
        twin_deinit(twin);
    VECTOR_DEINIT(&twins->list);
    VECTOR_DEINIT(&twins->sites);
    VECTOR_DEINIT(&twins->calls);
    source_map_deinit(&twins->map);
    arena_deinit(&twins->arena);
}
