#include "emit/stacks/folded.h"

#include "base/text.h"
#include "binary/demangle.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define KERNEL_MARK "_[k]"
#define INLINED_MARK "_[i]"

struct folded_reader {
    struct stack_table *table;
    struct interner names;
    VECTOR(uint32_t) numbers; /* the frame of each name */
    int64_t owed;             /* the sum of the stacks' remainders */
};

static bool contains(struct byte_span line, const char *text)
{
    return memmem(line.bytes, line.size, text, strlen(text)) != NULL;
}

static struct byte_span without_last_blanks(struct byte_span line)
{
    while (line.size && isspace(line.bytes[line.size - 1]))
        line.size--;
    return line;
}

static size_t start_of_last_word(struct byte_span line)
{
    size_t start = line.size;
    while (start && !isblank(line.bytes[start - 1]))
        start--;
    return start;
}

/* Takes 12, 0.25 and 1.5e6. */
static bool parse_weight(const uint8_t *word, size_t size, fine_weight *weight)
{
    char text[64] = "";
    if (size == 0 || size >= sizeof text)
        return false;
    memcpy(text, word, size);
    size_t whole_digits = strspn(text, "0123456789");
    if (strspn(text, "0123456789.eE+-") != size || (!whole_digits && text[0] != '.'))
        return false;
    char *end;
    long double value = strtold(text, &end);
    if (*end || value >= 0x1p64L)
        return false;
    /* A long double cannot hold both a large whole part and a fraction. */
    bool is_plain = !strpbrk(text, "eE");
    uint64_t whole = is_plain ? strtoull(text, NULL, 10) : (uint64_t)value;
    long double fraction = is_plain ? strtold(text + whole_digits, NULL) : value - (long double)whole;
    *weight = (fine_weight)whole * WEIGHT_ONE + (uint64_t)llroundl(fraction * WEIGHT_ONE);
    return true;
}

/* perf ends a time, an event and a record's kind with a colon, and pads what follows. */
static bool has_sign_of_perf(struct byte_span line)
{
    if (line.bytes[0] == '\t' || memchr(line.bytes, 0, line.size))
        return true;
    if (!contains(line, ";"))
        return line.bytes[0] == ' ' || contains(line, ": ") || contains(line, "PERF_RECORD_");
    const uint8_t *first_frame_end = memchr(line.bytes, ';', line.size);
    return contains((struct byte_span){line.bytes, (size_t)(first_frame_end - line.bytes)}, ":  ");
}

static bool is_comment(struct byte_span line)
{
    return line.size && line.bytes[0] == '#' && (line.size == 1 || line.bytes[1] == ' ' || !contains(line, ";"));
}

bool folded_is_stack(struct byte_span line, bool among_other_text)
{
    if (!line.size || line.bytes[0] == '\t')
        return false;
    struct byte_span trimmed = without_last_blanks(line);
    size_t start = start_of_last_word(trimmed);
    struct byte_span stack = without_last_blanks((struct byte_span){line.bytes, start});
    fine_weight weight;
    if (!stack.size || !parse_weight(line.bytes + start, trimmed.size - start, &weight) || is_comment(line) ||
        has_sign_of_perf(line))
        return false;
    if (contains(stack, ";"))
        return !among_other_text || line.bytes[0] != ' ';
    /* With few fields, perf starts a sample with "name 123 ". */
    return trimmed.size == line.size && (!among_other_text || start_of_last_word(stack) == 0);
}

bool folded_goes_on(struct byte_span line)
{
    struct byte_span trimmed = without_last_blanks(line);
    fine_weight weight;
    size_t start = start_of_last_word(trimmed);
    bool is_bare_weight = start == 1 && parse_weight(line.bytes + 1, trimmed.size - 1, &weight);
    return !trimmed.size || is_comment(line) || is_bare_weight || folded_is_stack(line, false) ||
           (contains(line, ";") && !has_sign_of_perf(line));
}

/* Rust's [u8; 4] and Java's Ljava/io/File;::open are one name each. */
static size_t length_of_frame(const char *text)
{
    for (size_t length = 0;; length++) {
        length += strcspn(text + length, ";");
        const char *end = text + length;
        if (!*end)
            return length;
        bool in_array = end[1] == ' ' && memchr(text, '[', length) && end[1 + strcspn(end + 1, ";]")] == ']';
        if (!in_array && !text_starts_with(end, ";::"))
            return length;
    }
}

static bool take_mark(char *name, const char *mark)
{
    if (!text_ends_with(name, mark))
        return false;
    name[strlen(name) - strlen(mark)] = 0;
    return true;
}

static uint32_t number_frame(struct folded_reader *reader, const char *text, size_t length)
{
    size_t known = interner_add(&reader->names, text, length);
    if (known < reader->numbers.count)
        return reader->numbers.items[known];
    AUTO_FREE char *symbol = string_copy_length(text, length);
    struct named_frame frame = {.symbol = symbol, .is_inlined = take_mark(symbol, INLINED_MARK)};
    frame.in_kernel = take_mark(symbol, KERNEL_MARK);
    AUTO_FREE char *function = demangle(symbol);
    frame.function = function;
    VECTOR_PUSH(&reader->numbers, stack_table_number(reader->table, frame));
    return *VECTOR_LAST(&reader->numbers);
}

static void add_stack(struct folded_reader *reader, const char *frames, fine_weight weight)
{
    struct stack_table *table = reader->table;
    struct named_stack stack = {.first = table->frame_numbers.count};
    stack.process_name = stack.thread_name = stack_table_string(table, "");
    stack.pid = stack.tid = PID_UNKNOWN;
    do {
        size_t length = length_of_frame(frames);
        VECTOR_PUSH(&table->frame_numbers, number_frame(reader, frames, length));
        frames += length + (frames[length] == ';');
        stack.depth++;
    } while (*frames);

    stack.samples = (uint64_t)MIN_OF(weight / WEIGHT_ONE, UINT64_MAX);
    stack.remainder = (int32_t)(weight % WEIGHT_ONE);
    if (stack.remainder && reader->owed + stack.remainder >= WEIGHT_ONE / 2 && stack.samples < UINT64_MAX) {
        stack.samples++;
        stack.remainder -= WEIGHT_ONE;
    }
    reader->owed += stack.remainder;
    stack.weight = stack.samples;
    VECTOR_PUSH(&table->stacks, stack);
}

static struct error *read_line(struct folded_reader *reader, char *text)
{
    struct byte_span line = without_last_blanks((struct byte_span){(const uint8_t *)text, strlen(text)});
    if (!line.size || is_comment(line))
        return NULL;
    text[line.size] = 0;
    size_t start = start_of_last_word(line);
    fine_weight weight;
    if (!start || !parse_weight(line.bytes + start, line.size - start, &weight))
        return error_detail(error_new("the folded stack ends in '%.40s', which is not a weight", text + start),
                            "A weight follows a blank, is written like 12, 0.25 or 1.5e6, and is below 2^64.");
    if (!weight && strtold(text + start, NULL) > 0)
        return error_detail(error_new("the weight %s is too small", text + start),
                            "Weights are kept to nine decimals. Multiply them all by one factor.");
    text[without_last_blanks((struct byte_span){line.bytes, start}).size] = 0;
    if (weight)
        add_stack(reader, text + strspn(text, " "), weight);
    return NULL;
}

static struct error *read_lines(struct folded_reader *reader, struct input *input, uint64_t number)
{
    TRY(input_decode_text(input));
    for (;;) {
        char *line;
        size_t length;
        TRY(input_line(input, &line, &length));
        if (!line || (input_line_was_open(input) && input_was_cut(input)))
            return NULL;
        /* Each of several joined files may have had one. */
        line += text_starts_with(line, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
        number++;
        TRY(error_context(read_line(reader, line), "%s, line %" PRIu64, input_name(input), number));
    }
}

struct error *folded_read(struct input *input, uint64_t lines_before, struct stack_table *table,
                          struct warnings *warnings)
{
    struct folded_reader reader = {.table = table};
    struct error *error = read_lines(&reader, input, lines_before);
    if (!error && input_was_cut(input))
        warnings_add(warnings, error_detail(error_new("%s is cut short", input_name(input)),
                                            "All its whole lines were read. Copy the file again to get the rest."));
    interner_deinit(&reader.names);
    VECTOR_DEINIT(&reader.numbers);
    return error;
}

/* Other readers take every semicolon for the end of a frame. */
static void append_label(struct buffer *path, const struct flame_label *label)
{
    size_t start = path->count;
    text_append_printable(path, label->name);
    for (size_t i = start; i < path->count; i++)
        path->items[i] = path->items[i] == ';' ? ':' : path->items[i];
    buffer_text(path, label->kind == FRAME_KERNEL ? KERNEL_MARK : label->kind == FRAME_INLINED ? INLINED_MARK : "");
}

void folded_write(const struct flame_graph *graph, struct buffer *text)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    CLEANUP(u64_vector_deinit) u64_vector ends = {0}; /* of the path, at each depth */
    VECTOR_PUSH(&ends, 0);
    for (size_t i = 1; i < graph->nodes.count; i++) {
        const struct flame_node *node = &graph->nodes.items[i];
        ends.count = node->depth;
        path.count = *VECTOR_LAST(&ends);
        buffer_text(&path, node->depth > 1 ? ";" : "");
        append_label(&path, flame_graph_label(graph, node));
        VECTOR_PUSH(&ends, path.count);
        if (!node->self[FLAME_SHOWN] && !node->self[FLAME_BASE])
            continue;
        buffer_append(text, path.items, path.count);
        if (graph->has_base)
            buffer_format(text, " %s", text_of_weight(node->self[FLAME_BASE], false).text);
        buffer_format(text, " %s\n", text_of_weight(node->self[FLAME_SHOWN], false).text);
    }
}
