#include "binary/code/probe_sections.h"

#include "base/cursor.h"
#include "base/md5.h"

/* The byte after a probe's number. */
enum {
    KIND_MASK = 0x0f,
    IS_SENTINEL = 0x20, /* no probe: it names the symbol that those after it are counted from */
    HAS_DISCRIMINATOR = 0x40,
    IS_DELTA = 0x80,
};

/* All that reading changes, so that a tree can be read a second time once it is known to be wanted. */
struct position {
    struct cursor cursor;
    uint64_t address; /* of the last probe */
    bool runs_on;     /* the old encoding, in which a tree may go on from the last probe of the one before */
};

struct tree_reader {
    struct probes *probes;
    probe_anchors *anchors;
    const struct address_range *wanted;
    size_t wanted_count;
    struct position at;

    /* Of the current tree. */
    uint64_t guid;
    struct probe_anchor *first_anchor; /* number 0 of the name that it is counted from */
    bool has_started, is_wanted, is_unplaced;
};

void probe_anchors_add(probe_anchors *anchors, const char *name, uint64_t start, uint64_t end)
{
    uint64_t guid = md5_low_64(name, strlen(name));
    struct probe_anchor *first = MAP_PUT(anchors, guid, 0);
    struct probe_anchor *anchor = MAP_PUT(anchors, guid, first->namesakes++);
    anchor->start = start;
    anchor->end = end;
}

struct error *probe_descriptors_parse(struct probes *probes, struct byte_span section)
{
    struct cursor cursor = cursor_over(section.bytes, section.size);
    while (cursor_left(&cursor)) {
        uint64_t guid = cursor_u64(&cursor);
        uint64_t checksum = cursor_u64(&cursor);
        uint64_t length = cursor_uleb(&cursor);
        const char *name = cursor_take(&cursor, length);
        if (cursor.failed || MAP_FIND(&probes->descriptors, guid, 0))
            continue;
        struct probe_descriptor *descriptor = MAP_PUT(&probes->descriptors, guid, 0);
        descriptor->checksum = checksum;
        descriptor->name = arena_copy(&probes->arena, name, length);
    }
    return cursor_check(&cursor, ".pseudo_probe_desc");
}

static uint32_t read_number(struct cursor *cursor)
{
    uint64_t number = cursor_uleb(cursor);
    if (number > UINT32_MAX)
        cursor_fail(cursor);
    return (uint32_t)number;
}

/* The linker keeps trees in the order of their code, which tells same-named static functions apart. */
static const struct probe_anchor *next_anchor(const struct tree_reader *reader, const struct probe_anchor *first)
{
    return MAP_FIND(reader->anchors, first->guid, MIN_OF(first->trees, first->namesakes - 1));
}

static void start_from_symbol(struct tree_reader *reader, uint64_t guid)
{
    reader->first_anchor = MAP_FIND(reader->anchors, guid, 0);
    reader->is_unplaced |= !reader->first_anchor;
    reader->at.address = reader->first_anchor ? next_anchor(reader, reader->first_anchor)->start : 0;
    reader->at.runs_on = false;
}

/* Nothing marks the encoding, and one binary can hold both: a tree runs on if that leads into its own function. */
static bool tree_runs_on(struct tree_reader *reader, uint64_t delta)
{
    if (!reader->at.runs_on)
        return false;
    const struct probe_anchor *first = MAP_FIND(reader->anchors, reader->guid, 0);
    uint64_t address = reader->at.address + delta;
    return !first || first->namesakes > 1 || (address >= first->start && address <= first->end);
}

static void read_address(struct tree_reader *reader, uint8_t flags)
{
    struct position *at = &reader->at;
    if (flags & IS_DELTA) {
        uint64_t delta = (uint64_t)cursor_sleb(&at->cursor);
        if (!reader->has_started && !tree_runs_on(reader, delta))
            start_from_symbol(reader, reader->guid);
        at->address += delta;
    } else if (flags & IS_SENTINEL) {
        start_from_symbol(reader, cursor_u64(&at->cursor));
    } else {
        at->address = cursor_u64(&at->cursor);
        at->runs_on = true;
    }
    reader->has_started = true;
}

static void read_probe(struct tree_reader *reader, struct probe_frame *frame)
{
    struct cursor *cursor = &reader->at.cursor;
    struct probe probe = {.frame = frame, .id = read_number(cursor)};
    uint8_t flags = cursor_u8(cursor);
    if ((flags & KIND_MASK) > PROBE_DIRECT_CALL)
        cursor_fail(cursor);
    read_address(reader, flags);
    if (flags & HAS_DISCRIMINATOR)
        probe.discriminator = read_number(cursor);
    if (flags & IS_SENTINEL)
        return;
    if (!frame) {
        reader->is_wanted = reader->is_wanted || sorted_range_at(reader->wanted, reader->wanted_count,
                                                                 sizeof *reader->wanted, reader->at.address);
        return;
    }
    probe.address = reader->at.address;
    probe.kind = (enum probe_kind)(flags & KIND_MASK);
    probe.order = (uint32_t)reader->probes->list.count;
    frame->probe_count++;
    VECTOR_PUSH(&reader->probes->list, probe);
}

static struct probe_frame *add_callee(struct tree_reader *reader, struct probe_frame *caller, uint32_t call_id)
{
    struct probe_frame *callee = ARENA_NEW(&reader->probes->arena, struct probe_frame);
    *callee = (struct probe_frame){
        .caller = caller, .call_id = call_id, .depth = caller->depth + 1, .next_sibling = caller->first_callee};
    caller->first_callee = callee;
    return callee;
}

/* Without a frame it only looks. */
static void read_frame(struct tree_reader *reader, struct probe_frame *frame, size_t depth)
{
    struct cursor *cursor = &reader->at.cursor;
    if (depth > SOURCE_MOST_INLINE_DEPTH)
        cursor_fail(cursor);
    uint64_t guid = cursor_u64(cursor);
    if (depth == 0)
        reader->guid = guid;
    const struct probe_descriptor *function = probes_descriptor(reader->probes, guid);
    reader->is_unplaced |= !function;
    if (frame)
        frame->function = function;
    uint32_t probe_count = read_number(cursor);
    uint32_t callee_count = read_number(cursor);
    for (uint32_t i = 0; i < probe_count && !cursor->failed; i++)
        read_probe(reader, frame);
    for (uint32_t i = 0; i < callee_count && !cursor->failed; i++) {
        uint32_t call_id = read_number(cursor);
        read_frame(reader, frame ? add_callee(reader, frame, call_id) : NULL, depth + 1);
    }
}

static void read_tree(struct tree_reader *reader)
{
    struct position start = reader->at;
    reader->has_started = reader->is_wanted = reader->is_unplaced = false;
    reader->first_anchor = NULL;
    read_frame(reader, NULL, 0);
    reader->probes->unplaced += reader->is_unplaced;
    if (reader->is_wanted && !reader->is_unplaced && !reader->at.cursor.failed) {
        struct probe_frame *root = ARENA_NEW(&reader->probes->arena, struct probe_frame);
        reader->at = start;
        reader->has_started = false;
        read_frame(reader, root, 0);
        VECTOR_PUSH(&reader->probes->functions, root);
    }
    if (reader->first_anchor)
        reader->first_anchor->trees++;
}

struct error *probe_trees_parse(struct probes *probes, struct byte_span section, probe_anchors *anchors,
                                const struct address_range *wanted, size_t count)
{
    struct tree_reader reader = {.probes = probes,
                                 .anchors = anchors,
                                 .wanted = wanted,
                                 .wanted_count = count,
                                 .at.cursor = cursor_over(section.bytes, section.size)};
    while (cursor_left(&reader.at.cursor))
        read_tree(&reader);
    return cursor_check(&reader.at.cursor, ".pseudo_probe");
}
