#include "emit/page/page_listings.h"

#include "base/map.h"

#include <inttypes.h>
#include <stdio.h>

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

static void write_function(struct writer *writer, struct json_object *object, const struct annotated_function *function)
{
    json_set_text(object, "name", function->name);
    json_set_text(object, "symbol", function->symbol);
    json_set_text(object, "binary", function->binary);
    json_set_text(object, "build", function->build);
    write_amounts(writer, object, function->amounts);
    set_nonzero(object, "executions", function->executions);
    set_nonzero(object, "calls", function->calls);
    struct json_object *instructions = json_set_array(object, "instructions");
    VECTOR_EACH(instruction, &function->instructions)
        write_instruction(writer, json_append_object(instructions), instruction);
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

void page_listings_write(const struct annotation *annotation, struct json_object *root)
{
    struct writer writer = {.annotation = annotation, .places = json_set_array(root, "places")};
    write_columns(json_set_array(root, "columns"), annotation);
    json_set_count(root, "executions", annotation->executions);
    json_set_flag(root, "predictions", annotation->has_predictions);
    json_set_count(root, "leftOut", annotation->functions_left_out);
    struct json_object *notes = json_set_array(root, "notes");
    VECTOR_EACH(note, &annotation->notes)
        json_set_text(json_append_object(notes), "text", *note);
    struct json_object *functions = json_set_array(root, "functions");
    VECTOR_EACH(function, &annotation->functions)
        write_function(&writer, json_append_object(functions), function);
    MAP_DEINIT(&writer.numbers);
}
