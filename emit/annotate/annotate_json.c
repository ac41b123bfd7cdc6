/* Written as a stream, an instruction a line: a json-c tree of every instruction would cost more than all the rest. */
#include "emit/annotate/annotate_json.h"

#include "base/text.h"

#include <inttypes.h>

/* As in json.h, bytes that are not UTF-8 become U+FFFD. Controls are escaped, since JSON is also read in terminals. */
static void put_string(struct buffer *out, const char *text)
{
    if (!text) {
        buffer_text(out, "null");
        return;
    }
    buffer_u8(out, '"');
    const char *plain = text;
    for (size_t length; *text; text += MAX_OF(length, 1)) {
        uint8_t first = (uint8_t)text[0];
        length = first < 0x80 ? 1 : text_character_length(text);
        bool is_high_control = length == 2 && first == 0xc2 && (uint8_t)text[1] < 0xa0;
        if (length && first >= ' ' && first != '"' && first != '\\' && first != 0x7f && !is_high_control)
            continue;
        buffer_append(out, plain, (size_t)(text - plain));
        plain = text + MAX_OF(length, 1);
        if (first == '"' || first == '\\')
            buffer_format(out, "\\%c", first);
        else
            buffer_format(out, "\\u%04x", length ? (uint8_t)text[length - 1] : 0xfffdu);
    }
    buffer_append(out, plain, (size_t)(text - plain));
    buffer_u8(out, '"');
}

static void put_separator(struct buffer *out)
{
    uint8_t last = out->items[out->count - 1];
    if (last != '{' && last != '[')
        buffer_text(out, ", ");
}

static void put_key(struct buffer *out, const char *key)
{
    put_separator(out);
    buffer_u8(out, '"');
    buffer_text(out, key);
    buffer_text(out, "\": ");
}

static void put_text(struct buffer *out, const char *key, const char *text)
{
    put_key(out, key);
    put_string(out, text);
}

static void put_literal(struct buffer *out, const char *key, const char *literal)
{
    put_key(out, key);
    buffer_text(out, literal);
}

static void put_count(struct buffer *out, const char *key, uint64_t count)
{
    put_key(out, key);
    if (count)
        buffer_format(out, "%" PRIu64, count);
    else
        buffer_u8(out, '0');
}

static void put_address(struct buffer *out, const char *key, uint64_t address)
{
    put_key(out, key);
    buffer_format(out, "\"0x%" PRIx64 "\"", address);
}

static void put_ratio(struct buffer *out, const char *key, uint64_t part, uint64_t whole)
{
    put_key(out, key);
    if (part)
        buffer_format(out, "%.6g", share_of(part, whole));
    else
        buffer_u8(out, '0');
}

static void open_item(struct buffer *out, const char *indent)
{
    if (out->items[out->count - 1] != '[')
        buffer_u8(out, ',');
    buffer_text(out, indent);
    buffer_u8(out, '{');
}

static void put_amounts(struct buffer *out, const struct annotation *annotation, const struct annotated_amount *amounts)
{
    put_count(out, "samples", amounts[0].samples);
    put_ratio(out, "share", amounts[0].weight, annotation->columns[0].weight);
    put_literal(out, "events", "{");
    for (size_t i = 0; i < annotation->column_count; i++)
        if (amounts[i].samples) {
            put_separator(out);
            put_string(out, annotation->columns[i].event);
            buffer_format(out, ": %" PRIu64, amounts[i].samples);
        }
    buffer_u8(out, '}');
}

static void put_place(struct buffer *out, const struct annotated_place *place)
{
    put_text(out, "file", place ? place->file : NULL);
    put_count(out, "line", place ? place->line : 0);
    put_text(out, "source", place ? place->text : NULL);
    put_text(out, "function", place ? place->function : NULL);
}

static void put_parts(struct buffer *out, const char *key, const struct annotated_part *parts, size_t count)
{
    if (!count)
        return;
    put_literal(out, key, "[");
    for (size_t i = 0; i < count; i++) {
        open_item(out, "");
        put_text(out, "name", parts[i].name);
        if (parts[i].address)
            put_address(out, "address", parts[i].address);
        put_count(out, "count", parts[i].count);
        buffer_u8(out, '}');
    }
    buffer_u8(out, ']');
}

static void put_branch(struct buffer *out, const struct annotation *annotation,
                       const struct annotated_instruction *instruction)
{
    if (instruction->target)
        put_address(out, "target", instruction->target);
    if (instruction->kind == INSTRUCTION_CONDITIONAL && (instruction->taken || instruction->not_taken)) {
        put_count(out, "taken", instruction->taken);
        put_count(out, "not_taken", instruction->not_taken);
        put_ratio(out, "taken_ratio", instruction->taken, add_saturating(instruction->taken, instruction->not_taken));
    }
    if (instruction->recorded)
        put_count(out, "recorded", instruction->recorded);
    if (instruction->recorded && annotation->has_predictions)
        put_count(out, "mispredicted", instruction->mispredicted);
    if (instruction->timed)
        put_ratio(out, "cycles", instruction->cycles, instruction->timed);
    put_parts(out, "targets", instruction->targets, instruction->target_count);
}

static void put_instruction(struct buffer *out, const struct annotation *annotation,
                            const struct annotated_instruction *instruction)
{
    open_item(out, "\n    ");
    put_address(out, "address", instruction->address);
    put_count(out, "size", instruction->size);
    put_text(out, "text", instruction->text);
    put_amounts(out, annotation, instruction->amounts);
    put_count(out, "executions", instruction->executions);
    put_place(out, instruction->place);
    if (instruction->place && instruction->place->caller) {
        put_literal(out, "inlined_at", "[");
        for (const struct annotated_place *caller = instruction->place->caller; caller; caller = caller->caller) {
            open_item(out, "");
            put_place(out, caller);
            buffer_u8(out, '}');
        }
        buffer_u8(out, ']');
    }
    put_branch(out, annotation, instruction);
    if (instruction->latency_samples)
        put_ratio(out, "latency", instruction->latency, instruction->latency_samples);
    put_parts(out, "levels", instruction->levels, instruction->level_count);
    if (instruction->is_folded)
        put_literal(out, "folded", "true");
    buffer_u8(out, '}');
}

static void put_function(struct buffer *out, const struct annotation *annotation,
                         const struct annotated_function *function)
{
    open_item(out, "\n  ");
    put_text(out, "name", function->name);
    put_text(out, "symbol", function->symbol);
    put_text(out, "binary", function->binary);
    put_address(out, "address", function->entry);
    put_amounts(out, annotation, function->amounts);
    put_count(out, "executions", function->executions);
    put_count(out, "calls", function->calls);
    put_literal(out, "instructions", "[");
    VECTOR_EACH(instruction, &function->instructions)
        put_instruction(out, annotation, instruction);
    buffer_text(out, "\n  ]}");
}

void annotate_json_write(const struct annotation *annotation, struct buffer *text)
{
    buffer_u8(text, '{');
    put_literal(text, "events", "[");
    for (size_t i = 0; i < annotation->column_count; i++) {
        open_item(text, "");
        put_text(text, "name", annotation->columns[i].event);
        put_count(text, "samples", annotation->columns[i].samples);
        put_literal(text, "precise", annotation->columns[i].is_precise ? "true" : "false");
        buffer_u8(text, '}');
    }
    buffer_u8(text, ']');
    put_count(text, "executions", annotation->executions);
    put_count(text, "functions_left_out", annotation->functions_left_out);
    put_literal(text, "notes", "[");
    VECTOR_EACH(note, &annotation->notes) {
        put_separator(text);
        put_string(text, *note);
    }
    buffer_u8(text, ']');
    put_literal(text, "functions", "[");
    VECTOR_EACH(function, &annotation->functions)
        put_function(text, annotation, function);
    buffer_text(text, "\n]}\n");
}
