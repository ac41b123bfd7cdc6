/* One line that does not fit BOLT's own flow graph voids a function's whole profile, so only sure edges are written. */
#include "emit/post_link/bolt.h"

#include "base/text.h"
#include "binary/bolt_map.h"
#include "binary/plt.h"
#include "binary/symbol_names.h"

#include <inttypes.h>
#include <string.h>

struct place {
    const char *name; /* NULL outside all functions */
    const char *file; /* if its number counts within that */
    uint64_t start, offset;
    uint32_t local_number;
    bool is_stub;
};

struct writer {
    struct hot_code *hot;
    struct buffer *bytes;
    struct symbol_names names;
    plt_stubs stubs;
    bool is_rewritten; /* by BOLT, and its original is not at hand */
    struct bolt_map map;
    MAP(struct branch_count) lines;
    key_set functions;
    uint64_t branches, misfits;
};

static struct place place_of(const struct writer *writer, uint64_t address)
{
    const struct plt_stub *stub = VECTOR_RANGE_AT(&writer->stubs, address);
    if (stub)
        return (struct place){.name = stub->target, .offset = address - stub->start, .is_stub = true};
    const struct bolt_part *part = VECTOR_RANGE_AT(&writer->map.parts, address);
    const struct symbol *symbol = binary_symbol_at(writer->hot->binary, part ? part->function : address);
    size_t count;
    const struct symbol_name *name = symbol ? symbol_names_at(&writer->names, symbol->start, &count) : NULL;
    if (!name || strchr(name->text, '\n'))
        return (struct place){0};
    struct place place = {name->text, NULL, name->address, address - name->address, name->local_number, false};
    if (part) {
        const struct bolt_anchor *anchor = bolt_map_anchor_at(&writer->map, address);
        place.offset = anchor->original_offset + (address - anchor->address);
    }
    /* Namesakes are numbered by their original addresses, which are lost. BOLT also knows them by their files. */
    if (writer->is_rewritten && name->is_ambiguous && name->file) {
        place.file = name->file;
        place.local_number = (uint32_t)symbol_names_rank(&writer->names, name, true) + 1;
    }
    return place;
}

/* Only anchors are sure to be instructions of the original. A jump that BOLT added stands for the one before it. */
static uint64_t anchored(const struct writer *writer, uint64_t address)
{
    return VECTOR_RANGE_AT(&writer->map.parts, address) ? bolt_map_anchor_at(&writer->map, address)->address : address;
}

static void write_escaped(struct buffer *bytes, const char *text)
{
    for (; *text; text++) {
        if (*text == ' ' || *text == '\\')
            buffer_u8(bytes, '\\');
        buffer_u8(bytes, (uint8_t)*text);
    }
}

static void write_place(struct writer *writer, struct place place)
{
    if (!place.name) {
        buffer_text(writer->bytes, "0 [unknown] 0 ");
        return;
    }
    buffer_text(writer->bytes, "1 ");
    write_escaped(writer->bytes, place.name);
    if (place.file) {
        buffer_u8(writer->bytes, '/');
        write_escaped(writer->bytes, place.file);
    }
    if (place.local_number)
        buffer_format(writer->bytes, "/%" PRIu32, place.local_number);
    buffer_format(writer->bytes, "%s %" PRIx64 " ", place.is_stub ? "@PLT" : "", place.offset);
    if (!place.is_stub)
        MAP_PUT(&writer->functions, place.start, 0);
}

/* BOLT reads signed numbers. */
static uint64_t readable(uint64_t count)
{
    return MIN_OF(count, (uint64_t)INT64_MAX);
}

static void add_line(struct writer *writer, struct branch_count branch)
{
    uint64_t from = place_of(writer, branch.from).name ? anchored(writer, branch.from) : PLACE_OUTSIDE;
    uint64_t to = place_of(writer, branch.to).name ? branch.to : PLACE_OUTSIDE;
    if (!branch.count || (from == PLACE_OUTSIDE && to == PLACE_OUTSIDE))
        return;
    struct branch_count *line = MAP_PUT(&writer->lines, from, to);
    line->count = add_saturating(line->count, branch.count);
    line->mispredicted = add_saturating(line->mispredicted, branch.mispredicted);
}

static bool holds(const struct flow_graph *graph, uint64_t address)
{
    return address >= graph->extent.start && address < graph->extent.end;
}

/* Interrupts and faulty entries show as branches that the instruction cannot take. */
static bool can_branch(const struct flow_graph *graph, const struct instruction *from, uint64_t to)
{
    if (instruction_is_direct(from->kind))
        return to == from->target;
    if (from->kind == INSTRUCTION_INDIRECT_CALL)
        return !holds(graph, to) || to == graph->entry;
    return from->kind == INSTRUCTION_INDIRECT_JUMP && (!holds(graph, to) || flow_graph_instruction_at(graph, to));
}

static void add_branches(struct writer *writer, const struct flow_graph *graph)
{
    VECTOR_EACH(branch, &graph->branches) {
        const struct instruction *from = &flow_graph_instruction_at(graph, branch->from)->decoded;
        writer->branches = add_saturating(writer->branches, branch->count);
        if (can_branch(graph, from, branch->to))
            add_line(writer, *branch);
        else if (from->kind != INSTRUCTION_RETURN)
            writer->misfits = add_saturating(writer->misfits, branch->count);
    }
    VECTOR_EACH(branch, &graph->arrivals)
        add_line(writer, *branch);
}

/* A part that the compiler split off starts blocks where it jumps back, whether or not it ran. */
static void mark_ways_back(struct writer *writer, struct flow_graph *graph, struct decoder *decoder)
{
    AUTO_FREE char *prefix = string_format("%s.cold", graph->name);
    size_t count;
    const struct symbol_name *parts = symbol_names_starting_with(&writer->names, prefix, &count);
    for (size_t i = 0; i < count; i++) {
        CLEANUP(flow_graph_deinit) struct flow_graph part = {0};
        if (!binary_code_extent(writer->hot->binary, parts[i].address, &part.extent.start, &part.extent.end))
            continue;
        flow_graph_decode(&part, writer->hot->binary, decoder);
        VECTOR_EACH(instruction, &part.instructions)
            if (instruction_is_direct(instruction->decoded.kind))
                flow_graph_mark_target(graph, instruction->decoded.target);
    }
}

static bool jumps_within(const struct flow_graph *graph, const struct instruction *decoded, enum instruction_kind kind)
{
    return decoded->kind == kind && holds(graph, decoded->target);
}

static void add_fall_throughs(struct writer *writer, struct flow_graph *graph)
{
    flow_graph_find_blocks(graph);
    VECTOR_EACH(edge, &graph->edges) {
        if (!edge->falls_through)
            continue;
        const struct flow_instruction *next = &graph->instructions.items[graph->blocks.items[edge->to].first];
        const struct instruction *last = &next[-1].decoded;
        /* BOLT keeps a conditional jump and the plain jump after it in one block. */
        if (!next->is_target && jumps_within(graph, last, INSTRUCTION_CONDITIONAL) &&
            jumps_within(graph, &next->decoded, INSTRUCTION_JUMP))
            continue;
        add_line(writer,
                 (struct branch_count){.from = last->address, .to = next->decoded.address, .count = edge->count});
    }
}

/* The blocks are those of the original. */
static void add_mapped_fall_throughs(struct writer *writer, const struct flow_graph *graph)
{
    VECTOR_EACH(last, &graph->instructions) {
        uint64_t next = last->decoded.address + last->decoded.size;
        const struct bolt_anchor *anchor = bolt_map_anchor_at(&writer->map, next);
        if (holds(graph, next) && anchor->address == next && anchor->starts_block)
            add_line(writer, (struct branch_count){.from = last->decoded.address, .to = next, .count = last->onward});
    }
}

static struct error *write_branches(struct writer *writer)
{
    struct decoder *decoder;
    TRY(decoder_create(binary_machine(writer->hot->binary), &decoder));
    VECTOR_EACH(graph, &writer->hot->graphs) {
        add_branches(writer, graph);
        if (VECTOR_RANGE_AT(&writer->map.parts, graph->entry)) {
            add_mapped_fall_throughs(writer, graph);
        } else if (graph->name) {
            mark_ways_back(writer, graph, decoder);
            add_fall_throughs(writer, graph);
        }
    }
    decoder_destroy(decoder);
    if (writer->is_rewritten)
        buffer_text(writer->bytes, "boltedcollection\n");
    MAP_SORT(&writer->lines);
    VECTOR_EACH(line, &writer->lines) {
        write_place(writer, place_of(writer, line->from));
        write_place(writer, place_of(writer, line->to));
        buffer_format(writer->bytes, "%" PRIu64 " %" PRIu64 "\n", readable(line->mispredicted), readable(line->count));
    }
    return NULL;
}

/* BOLT goes by the event's name in weighing a block's samples against its length. */
static void write_event(struct buffer *bytes, const struct conversion *conversion)
{
    VECTOR_EACH(series, &conversion->counts->series) {
        const char *name = (*series)->event.name;
        int length = (int)strcspn(name, " \\\n");
        if (length && scale_weight(&conversion->scale, *series) > 0) {
            buffer_format(bytes, " %.*s:", length, name);
            return;
        }
    }
}

static void write_samples(struct writer *writer, const struct conversion *conversion)
{
    VECTOR_EACH(graph, &writer->hot->graphs)
        VECTOR_EACH(instruction, &graph->instructions)
            add_line(writer, (struct branch_count){.from = instruction->decoded.address,
                                                   .to = PLACE_OUTSIDE,
                                                   .count = instruction->samples});
    MAP_SORT(&writer->lines);
    buffer_text(writer->bytes, "no_lbr");
    write_event(writer->bytes, conversion);
    buffer_text(writer->bytes, "\n");
    VECTOR_EACH(line, &writer->lines) {
        write_place(writer, place_of(writer, line->from));
        buffer_format(writer->bytes, "%" PRIu64 "\n", readable(line->count));
    }
}

struct error *bolt_write(struct hot_code *hot, const struct conversion *conversion, struct buffer *bytes,
                         size_t *functions)
{
    struct writer writer = {.hot = hot, .bytes = bytes, .stubs = plt_find_stubs(hot->binary)};
    symbol_names_init(&writer.names, hot->binary);
    writer.is_rewritten = binary_is_from_bolt(hot->binary);
    struct error *error = writer.is_rewritten ? bolt_map_read(&writer.map, hot->binary) : NULL;
    if (!error && conversion->scale.from_stacks)
        error = write_branches(&writer);
    else if (!error)
        write_samples(&writer, conversion);
    if (writer.misfits)
        warnings_add(conversion->warnings,
                     error_new("%s of the branches in %s are left out, since their instructions cannot take them",
                               text_of_share(share_of(writer.misfits, writer.branches)).text,
                               binary_path(hot->binary)));
    *functions = writer.functions.count;
    symbol_names_deinit(&writer.names);
    bolt_map_deinit(&writer.map);
    VECTOR_DEINIT(&writer.stubs);
    MAP_DEINIT(&writer.lines);
    MAP_DEINIT(&writer.functions);
    return error;
}
