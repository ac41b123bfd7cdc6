#include "emit/page/page_listings.h"

#include "views/page/page_tracks.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    MOST_TRACK_BYTES = 6000000
};

struct writer {
    const struct annotation *annotation;
    struct json_object *places;
    number_map numbers; /* of places, from 1, so that 0 means none */
};

/* Most counts of most instructions are 0, which the script assumes for what is absent. */
static void set_nonzero(struct json_object *object, const char *key, uint64_t count)
{
    if (count)
        json_set_count(object, key, count);
}

/* As text, because JavaScript's numbers are too short for a kernel's addresses. */
static void set_address(struct json_object *object, const char *key, uint64_t address)
{
    char text[24];
    snprintf(text, sizeof text, "0x%" PRIx64, address);
    json_set_text(object, key, text);
}

/* Writes each place once, when it is first met. Its caller has then either a number already, or the next one. */
static uint64_t place_number(struct writer *writer, const struct annotated_place *innermost)
{
    uint64_t first = 0;
    struct json_object *callee = NULL;
    for (const struct annotated_place *place = innermost; place; place = place->caller) {
        struct map_number *entry = MAP_PUT(&writer->numbers, (uintptr_t)place, 0);
        bool is_new = !entry->number;
        if (is_new)
            entry->number = writer->numbers.count;
        if (callee)
            json_set_count(callee, "caller", entry->number);
        else
            first = entry->number;
        if (!is_new)
            break;
        callee = json_append_object(writer->places);
        json_set_text(callee, "function", place->function);
        json_set_text(callee, "file", place->file);
        json_set_count(callee, "line", place->line);
        json_set_text(callee, "text", place->text);
    }
    return first;
}

static void write_amounts(const struct writer *writer, struct json_object *owner,
                          const struct annotated_amount *amounts)
{
    size_t count = writer->annotation->column_count;
    while (count && !amounts[count - 1].samples)
        count--;
    if (!count)
        return;
    struct json_object *array = json_set_array(owner, "amounts");
    for (size_t i = 0; i < count; i++) {
        struct json_object *object = json_append_object(array);
        json_set_count(object, "samples", amounts[i].samples);
        json_set_count(object, "weight", amounts[i].weight);
    }
}

static void write_parts(struct json_object *owner, const char *key, const struct annotated_part *parts, size_t count)
{
    if (!count)
        return;
    struct json_object *array = json_set_array(owner, key);
    for (size_t i = 0; i < count; i++) {
        struct json_object *object = json_append_object(array);
        json_set_text(object, "name", parts[i].name);
        json_set_count(object, "count", parts[i].count);
        if (parts[i].address)
            set_address(object, "address", parts[i].address);
    }
}

static void write_instruction(struct writer *writer, struct json_object *object,
                              const struct annotated_instruction *instruction)
{
    set_address(object, "address", instruction->address);
    json_set_text(object, "text", instruction->text);
    set_nonzero(object, "place", place_number(writer, instruction->place));
    write_amounts(writer, object, instruction->amounts);
    set_nonzero(object, "executions", instruction->executions);
    set_nonzero(object, "conditional", instruction->kind == INSTRUCTION_CONDITIONAL);
    set_nonzero(object, "landing", instruction->is_target);
    set_nonzero(object, "folded", instruction->is_folded);
    if (instruction->target)
        set_address(object, "target", instruction->target);
    if (instruction->jumps_to != SIZE_MAX)
        json_set_count(object, "jumpsTo", instruction->jumps_to);
    set_nonzero(object, "taken", instruction->taken);
    set_nonzero(object, "notTaken", instruction->not_taken);
    set_nonzero(object, "recorded", instruction->recorded);
    set_nonzero(object, "mispredicted", instruction->mispredicted);
    set_nonzero(object, "cycles", instruction->cycles);
    set_nonzero(object, "timed", instruction->timed);
    set_nonzero(object, "latency", instruction->latency);
    set_nonzero(object, "loads", instruction->latency_samples);
    write_parts(object, "targets", instruction->targets, instruction->target_count);
    write_parts(object, "levels", instruction->levels, instruction->level_count);
}

/* Appends bytes to the body, and notes where they are. */
static void set_part(struct json_object *owner, const char *key, const struct buffer *part, struct buffer *body)
{
    struct json_object *object = json_set_object(owner, key);
    json_set_count(object, "at", body->count);
    json_set_count(object, "size", part->count);
    buffer_append(body, part->items, part->count);
}

static void write_code(struct writer *writer, const struct annotated_function *function, struct buffer *text)
{
    struct json_object *root = json_new_object(), *instructions = json_set_array(root, "instructions");
    writer->places = json_set_array(root, "places");
    VECTOR_EACH(instruction, &function->instructions)
        write_instruction(writer, json_append_object(instructions), instruction);
    json_finish_for_page(root, text);
}

/* So that the page finds an inlined function's code without reading all listings. */
static void write_inlined(const struct writer *writer, struct json_object *array)
{
    AUTO_MAP key_set names = {0};
    VECTOR_EACH(entry, &writer->numbers) {
        const struct annotated_place *place = (const struct annotated_place *)(uintptr_t)entry->key;
        if (place->caller && place->function && !MAP_FIND(&names, (uintptr_t)place->function, 0)) {
            MAP_PUT(&names, (uintptr_t)place->function, 0);
            json_append_text(array, place->function);
        }
    }
}

static void write_function(const struct annotation *annotation, const struct annotated_function *function,
                           struct json_object *object, struct buffer *body)
{
    struct writer writer = {.annotation = annotation};
    json_set_text(object, "name", function->name);
    json_set_text(object, "symbol", function->symbol);
    json_set_text(object, "binary", function->binary);
    json_set_text(object, "build", function->build);
    write_amounts(&writer, object, function->amounts);
    set_nonzero(object, "executions", function->executions);
    set_nonzero(object, "calls", function->calls);
    json_set_count(object, "length", function->instructions.count);
    if (function->instructions.count) {
        set_address(object, "start", function->instructions.items[0].address);
        set_address(object, "last", VECTOR_LAST(&function->instructions)->address);
    }
    CLEANUP(buffer_deinit) struct buffer code = {0};
    write_code(&writer, function, &code);
    set_part(object, "code", &code, body);
    write_inlined(&writer, json_set_array(object, "inlined"));
    MAP_DEINIT(&writer.numbers);
}

static void write_columns(struct json_object *array, const struct annotation *annotation)
{
    for (size_t i = 0; i < annotation->column_count; i++) {
        const struct annotated_column *column = &annotation->columns[i];
        struct json_object *object = json_append_object(array);
        json_set_text(object, "event", column->event);
        json_set_count(object, "samples", column->samples);
        json_set_text(object, "noun", column->noun);
        json_set_count(object, "weight", column->weight);
        json_set_flag(object, "precise", column->is_precise);
    }
}

static void write_side(const struct annotation *annotation, const struct page_tracks *tracks, struct json_object *root,
                       struct buffer *body)
{
    write_columns(json_set_array(root, "columns"), annotation);
    json_set_count(root, "executions", annotation->executions);
    json_set_flag(root, "predictions", annotation->has_predictions);
    json_set_count(root, "leftOut", annotation->functions_left_out);
    struct json_object *notes = json_set_array(root, "notes");
    VECTOR_EACH(note, &annotation->notes)
        json_append_text(notes, *note);
    json_set_count(root, "step", tracks->step);
    if (tracks->step) {
        set_part(root, "groups", &tracks->groups, body);
        set_part(root, "track", &tracks->tracks.items[0], body);
    }
    struct json_object *functions = json_set_array(root, "functions");
    for (size_t i = 0; i < annotation->functions.count; i++) {
        struct json_object *object = json_append_object(functions);
        write_function(annotation, &annotation->functions.items[i], object, body);
        if (tracks->step)
            set_part(object, "track", &tracks->tracks.items[i + 1], body);
    }
}

void page_listings_write(const struct page_model *model, uint64_t tick, struct json_object *array, struct buffer *body)
{
    for (enum page_side_number side = 0; side < PAGE_SIDES && model->sides[side].annotation; side++) {
        CLEANUP(page_tracks_deinit) struct page_tracks tracks = {0};
        page_tracks_build(&tracks, model, side, tick, MOST_TRACK_BYTES);
        write_side(model->sides[side].annotation, &tracks, json_append_object(array), body);
    }
}
