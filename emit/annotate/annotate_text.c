#include "emit/annotate/annotate_text.h"

#include "base/file.h"
#include "base/text.h"
#include "emit/annotate/jump_arrows.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum {
    SHARE_WIDTH = 6,       /* of ">99.9%" */
    MOST_LABEL_WIDTH = 18, /* a longer event is known by its number */
    TEXT_WIDTH = 34,       /* remarks start after this much of an instruction */
    NARROW_WIDTH = 72,
    WIDE_LANES = 5,
    NARROW_LANES = 2,
    MOST_PARTS = 4,      /* targets or levels that are named */
    MOST_NEW_FRAMES = 4, /* lines of source before one instruction */
    MOST_INDENT = 8,
};
/* Colours, by an instruction's share of its function. */
#define HOT_SHARE 0.05
#define WARM_SHARE 0.01

struct listing {
    struct terminal terminal;
    const struct annotation *annotation;
    bool is_narrow, numbers_events;

    const struct annotated_function *function;
    struct jump_arrows arrows;
    size_t count_width, address_width, margin; /* the margin is where the arrows start */
    const struct annotated_place *place;       /* the last one shown */
};

static struct short_text label_of(const struct listing *listing, size_t column)
{
    struct short_text label;
    if (listing->numbers_events)
        snprintf(label.text, sizeof label.text, "[%zu]", column + 1);
    else
        snprintf(label.text, sizeof label.text, "%s", listing->annotation->columns[column].event);
    return label;
}

static size_t column_width(const struct listing *listing, size_t column)
{
    size_t width = terminal_width_of(label_of(listing, column).text);
    return MAX_OF(width, SHARE_WIDTH);
}

static bool needs_numbers(const struct listing *listing)
{
    size_t total = 0;
    for (size_t i = 0; i < listing->annotation->column_count; i++) {
        const char *event = listing->annotation->columns[i].event;
        if (strlen(event) > MOST_LABEL_WIDTH)
            return true;
        total += terminal_width_of(event) + 1;
    }
    return listing->terminal.style.width && total > listing->terminal.style.width / 4;
}

static void put_paragraph(struct listing *listing, enum terminal_colour colour, const char *text)
{
    terminal_put_wrapped(&listing->terminal, colour, text, 2);
    terminal_end_line(&listing->terminal);
}

static void put_introduction(struct listing *listing)
{
    const struct annotation *annotation = listing->annotation;
    for (size_t i = 0; i < annotation->column_count; i++) {
        const struct annotated_column *column = &annotation->columns[i];
        AUTO_FREE char *line =
            string_format("%s %s: %s %s%s%s", listing->numbers_events ? label_of(listing, i).text : "Event",
                          column->event, text_of_count(column->samples).text, column->is_precise ? "precise " : "",
                          column->noun, text_plural(column->samples));
        put_paragraph(listing, COLOUR_NONE, line);
    }
    VECTOR_EACH(note, &annotation->notes)
        put_paragraph(listing, COLOUR_FAINT, *note);
}

static void put_heading(struct listing *listing)
{
    const struct annotation *annotation = listing->annotation;
    const struct annotated_function *function = listing->function;
    struct terminal *terminal = &listing->terminal;
    terminal_end_line(terminal);
    put_paragraph(listing, COLOUR_BOLD, function->name);
    CLEANUP(buffer_deinit) struct buffer line = {0};
    buffer_format(&line, "in %s", path_base_name(function->binary));
    for (size_t i = 0; i < annotation->column_count; i++)
        buffer_format(&line, ", %s of %s",
                      text_of_share(share_of(function->amounts[i].weight, annotation->columns[i].weight)).text,
                      annotation->columns[i].event);
    if (annotation->executions)
        buffer_format(&line, ", %s of executions",
                      text_of_share(share_of(function->executions, annotation->executions)).text);
    put_paragraph(listing, COLOUR_NONE, buffer_as_string(&line));
    for (size_t i = 0; i < annotation->column_count; i++)
        terminal_put_right(terminal, COLOUR_FAINT, label_of(listing, i).text, column_width(listing, i) + (i > 0));
    if (annotation->executions)
        terminal_put_right(terminal, COLOUR_FAINT, listing->is_narrow ? "runs" : "executions", listing->count_width);
    listing->margin = terminal->column + listing->address_width + 1;
    terminal_end_line(terminal);
}

static void put_amounts(struct listing *listing, const struct annotated_amount *amounts)
{
    for (size_t i = 0; i < listing->annotation->column_count; i++) {
        double local = share_of(amounts[i].weight, listing->function->amounts[i].weight);
        enum terminal_colour colour = local >= HOT_SHARE ? COLOUR_HOT : local >= WARM_SHARE ? COLOUR_WARM : COLOUR_MILD;
        struct short_text share = text_of_share(share_of(amounts[i].weight, listing->annotation->columns[i].weight));
        terminal_put_right(&listing->terminal, colour, amounts[i].samples ? share.text : "",
                           column_width(listing, i) + (i > 0));
    }
}

/* Starts a line that is no instruction, above the one with this number. */
static void start_line_before(struct listing *listing, size_t number)
{
    terminal_move_to(&listing->terminal, listing->margin);
    jump_arrows_put_before(&listing->arrows, number, &listing->terminal);
    terminal_put(&listing->terminal, COLOUR_NONE, " ");
}

static size_t depth_of(const struct annotated_place *place)
{
    size_t depth = 0;
    for (; place; place = place->caller)
        depth++;
    return depth;
}

static void put_source_line(struct listing *listing, size_t number, const struct annotated_place *place)
{
    struct terminal *terminal = &listing->terminal;
    start_line_before(listing, number);
    size_t depth = depth_of(place->caller);
    terminal_move_to(terminal, terminal->column + MIN_OF(depth, MOST_INDENT) * (listing->is_narrow ? 1 : 2));
    AUTO_FREE char *position =
        string_format("%s:%" PRIu32 "  ", place->file ? path_base_name(place->file) : "?", place->line);
    bool is_same_file = listing->place && listing->place->file == place->file;
    terminal_put(terminal, COLOUR_FAINT,
                 listing->is_narrow && is_same_file && place->text ? strrchr(position, ':') : position);
    if (place->text)
        terminal_put(terminal, COLOUR_SOURCE, place->text + strspn(place->text, " \t"));
    if (place->caller) {
        AUTO_FREE char *name = string_format("%s[inlined %s]", place->text ? "  " : "", place->function);
        terminal_put(terminal, COLOUR_FAINT, name);
    }
    terminal_end_line(terminal);
}

static bool is_within(const struct annotated_place *place, const struct annotated_place *call)
{
    for (; place; place = place->caller)
        if (place == call)
            return true;
    return false;
}

/* The instruction's line, after those of its inlined calls that the last line was not in. */
static void put_source(struct listing *listing, size_t number)
{
    const struct annotated_place *place = listing->function->instructions.items[number].place;
    if (!place || !place->line || place == listing->place)
        return;
    const struct annotated_place *frames[MOST_NEW_FRAMES] = {place};
    size_t count = 1;
    /* Of a long chain, the innermost calls and the outermost one tell the most. */
    for (const struct annotated_place *call = place->caller; call && !is_within(listing->place, call);
         call = call->caller) {
        count = MIN_OF(count + 1, MOST_NEW_FRAMES);
        frames[count - 1] = call;
    }
    while (count--)
        put_source_line(listing, number, frames[count]);
    listing->place = place;
}

static void add_parts(string_vector *remarks, const char *prefix, const struct annotated_part *parts, size_t count)
{
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++)
        total = add_saturating(total, parts[i].count);
    for (size_t i = 0; i < MIN_OF(count, MOST_PARTS); i++)
        VECTOR_PUSH(remarks, string_format("%s %s%s", text_of_share(share_of(parts[i].count, total)).text, prefix,
                                           parts[i].name));
    if (count > MOST_PARTS)
        VECTOR_PUSH(remarks, string_format("%zu more", count - MOST_PARTS));
}

static string_vector remarks_on(const struct annotated_instruction *instruction)
{
    string_vector remarks = {0};
    uint64_t decided = add_saturating(instruction->taken, instruction->not_taken);
    if (decided && instruction->kind == INSTRUCTION_CONDITIONAL)
        VECTOR_PUSH(&remarks, string_format("taken %s", text_of_share(share_of(instruction->taken, decided)).text));
    if (instruction->mispredicted)
        VECTOR_PUSH(&remarks,
                    string_format("mispredicted %s",
                                  text_of_share(share_of(instruction->mispredicted, instruction->recorded)).text));
    if (instruction->timed)
        VECTOR_PUSH(&remarks, string_format("%.1f cycles", share_of(instruction->cycles, instruction->timed)));
    add_parts(&remarks, "to ", instruction->targets, instruction->target_count);
    if (instruction->latency_samples)
        VECTOR_PUSH(&remarks,
                    string_format("latency %.0f", share_of(instruction->latency, instruction->latency_samples)));
    add_parts(&remarks, "", instruction->levels, instruction->level_count);
    return remarks;
}

/* Beside the instruction while they fit, and then below it. */
static void put_remarks(struct listing *listing, size_t number, size_t text_column)
{
    struct terminal *terminal = &listing->terminal;
    CLEANUP(string_vector_deinit) string_vector remarks = remarks_on(&listing->function->instructions.items[number]);
    for (size_t i = 0; i < remarks.count; i++) {
        AUTO_FREE char *remark = string_format("%s%s", remarks.items[i], i + 1 < remarks.count ? "," : "");
        size_t column =
            i ? terminal->column + 1 : MAX_OF(terminal->column + 2, listing->is_narrow ? 0 : text_column + TEXT_WIDTH);
        if (terminal_has_room(terminal, column - terminal->column + terminal_width_of(remark))) {
            terminal_move_to(terminal, column);
        } else {
            terminal_end_line(terminal);
            start_line_before(listing, number + 1);
            terminal_move_to(terminal, text_column + 2);
        }
        terminal_put(terminal, COLOUR_REMARK, remark);
    }
}

static void put_instruction(struct listing *listing, size_t number)
{
    struct terminal *terminal = &listing->terminal;
    const struct annotated_instruction *instruction = &listing->function->instructions.items[number];
    put_amounts(listing, instruction->amounts);
    if (listing->annotation->executions)
        terminal_put_right(terminal, COLOUR_NONE,
                           instruction->executions ? text_of_count(instruction->executions).text : "",
                           listing->count_width);
    struct short_text address;
    size_t digits = (size_t)snprintf(address.text, sizeof address.text, "%" PRIx64, instruction->address);
    terminal_put_right(terminal, COLOUR_FAINT, address.text + digits - MIN_OF(digits, listing->address_width - 1),
                       listing->address_width);
    terminal_move_to(terminal, listing->margin);
    jump_arrows_put(&listing->arrows, number, terminal);
    terminal_move_to(terminal, terminal->column + (listing->is_narrow ? 1 : 3));
    size_t text_column = terminal->column;
    terminal_put(terminal, COLOUR_NONE, instruction->text);
    put_remarks(listing, number, text_column);
    terminal_end_line(terminal);
}

/* Returns the number of the instruction after the stretch. */
static size_t put_fold(struct listing *listing, size_t first)
{
    const struct annotated_function *function = listing->function;
    struct annotated_amount sums[ANNOTATION_MOST_COLUMNS] = {0};
    size_t end = first;
    for (; end < function->instructions.count && function->instructions.items[end].is_folded; end++)
        for (size_t i = 0; i < listing->annotation->column_count; i++)
            annotated_amount_add(&sums[i], function->instructions.items[end].amounts[i]);
    put_amounts(listing, sums);
    start_line_before(listing, first);
    AUTO_FREE char *text = string_format("... %s cold instructions", text_of_count(end - first).text);
    terminal_put(&listing->terminal, COLOUR_FAINT, text);
    terminal_end_line(&listing->terminal);
    listing->place = NULL;
    return end;
}

static void measure_function(struct listing *listing)
{
    uint64_t most_executions = 0, last = 0;
    VECTOR_EACH(instruction, &listing->function->instructions) {
        most_executions = MAX_OF(most_executions, instruction->executions);
        last = instruction->address;
    }
    size_t digits = strlen(text_of_count(most_executions).text),
           label = strlen(listing->is_narrow ? "runs" : "executions");
    listing->count_width = MAX_OF(digits, label) + 1;
    /* A narrow listing has only the last four digits of an address. */
    listing->address_width = listing->is_narrow ? 5 : (size_t)snprintf(NULL, 0, "%" PRIx64, last) + 2;
}

static void put_function(struct listing *listing, const struct annotated_function *function)
{
    listing->function = function;
    listing->place = NULL;
    measure_function(listing);
    jump_arrows_init(&listing->arrows, function, listing->is_narrow ? NARROW_LANES : WIDE_LANES);
    put_heading(listing);
    const struct annotated_instruction *instructions = function->instructions.items;
    for (size_t i = 0; i < function->instructions.count;) {
        if (instructions[i].is_folded) {
            i = put_fold(listing, i);
            continue;
        }
        if (i && !instructions[i - 1].is_folded &&
            instructions[i - 1].address + instructions[i - 1].size != instructions[i].address) {
            start_line_before(listing, i);
            terminal_put(&listing->terminal, COLOUR_FAINT, "...");
            terminal_end_line(&listing->terminal);
        }
        put_source(listing, i);
        put_instruction(listing, i++);
    }
    jump_arrows_deinit(&listing->arrows);
}

void annotate_text_write(const struct annotation *annotation, struct terminal_style style, struct buffer *text)
{
    struct listing listing = {.terminal = {.style = style, .text = text},
                              .annotation = annotation,
                              .is_narrow = style.width && style.width < NARROW_WIDTH};
    listing.numbers_events = needs_numbers(&listing);
    put_introduction(&listing);
    VECTOR_EACH(function, &annotation->functions)
        put_function(&listing, function);
    if (annotation->functions_left_out) {
        terminal_end_line(&listing.terminal);
        AUTO_FREE char *line = string_format("Left out: %s colder function%s. See --top and --symbol.",
                                             COUNTED(annotation->functions_left_out));
        put_paragraph(&listing, COLOUR_FAINT, line);
    }
}
