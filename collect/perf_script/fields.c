#include "collect/perf_script/fields.h"

#include "collect/sample.h"

enum {
    MOST_WORDS = 64,
    COMMAND_WIDTH = 16,
    ID_WIDTH = 5,
    PERIOD_WIDTH = 10,
    ADDRESS_WIDTH = 16,
};

struct words {
    struct piece text, items[MOST_WORDS];
    size_t count;
};

/* The columns that a word takes, with all blanks before it. */
static size_t span_of(const struct words *words, size_t i)
{
    return (size_t)(words->items[i].end - (i ? words->items[i - 1].end : words->text.start));
}

/* The same, without the blank that ended the field before. */
static size_t width_of(const struct words *words, size_t i)
{
    return span_of(words, i) - (i > 0);
}

static bool is_address_field(const struct words *words, size_t i)
{
    uint64_t value;
    if (width_of(words, i) < ADDRESS_WIDTH || !piece_is_hex(words->items[i], &value))
        return false;
    if (i > 0 || span_of(words, 0) > COMMAND_WIDTH)
        return true;
    /* A command such as "dd" is as wide as addr, but is short, and leaves a blank more before the ip. */
    return words->count > 1 && (value >> 32 || span_of(words, 1) == ADDRESS_COLUMN);
}

static bool parse_time(struct piece word, uint64_t *time)
{
    uint64_t seconds, fraction;
    if (!take_decimal(&word.start, &seconds) || !take_text(&word.start, "."))
        return false;
    const char *digits = word.start;
    if (!take_decimal(&word.start, &fraction) || word.start - digits > 9 || !piece_is(word, ":"))
        return false;
    for (ptrdiff_t i = word.start - digits; i < 9; i++)
        fraction *= 10;
    *time = add_saturating(multiply_saturating(seconds, 1000000000), fraction);
    return true;
}

static bool parse_cpu(struct piece word, uint32_t *cpu)
{
    uint64_t value;
    if (!take_text(&word.start, "[") || !take_decimal(&word.start, &value) || !piece_is(word, "]"))
        return false;
    *cpu = (uint32_t)value;
    return true;
}

static bool parse_ids(struct piece word, int32_t *pid, int32_t *tid)
{
    int32_t first = PID_UNKNOWN, second;
    if (!take_id(&word.start, &second))
        return false;
    if (take_text(&word.start, "/")) {
        first = second;
        if (!take_id(&word.start, &second))
            return false;
    }
    if (word.start != word.end)
        return false;
    *pid = first;
    *tid = second;
    return true;
}

static bool is_misc_field(const struct words *words, size_t i)
{
    struct script_fields ignored;
    return i > 0 && strspn(words->items[i].start, "KUHGgMESp") == piece_length(words->items[i]) &&
           (parse_cpu(words->items[i - 1], &ignored.cpu) || parse_ids(words->items[i - 1], &ignored.pid, &ignored.tid));
}

/* Reads the first `count` words backwards, since only the command can be several words. */
static void parse_task(const struct words *words, size_t count, struct script_fields *fields)
{
    if (count && is_misc_field(words, count - 1))
        count--;
    if (count && parse_cpu(words->items[count - 1], &fields->cpu))
        count--;
    if (count) {
        struct piece last = words->items[count - 1];
        bool aligned = width_of(words, count - 1) >= ID_WIDTH;
        bool ends_command = last.end - words->text.start == COMMAND_WIDTH && is_blank(*words->text.start) && !aligned;
        if (!ends_command && (aligned || fields->has_time) && parse_ids(last, &fields->pid, &fields->tid))
            count--;
    }
    if (count)
        fields->command = (struct piece){words->items[0].start, words->items[count - 1].end};
}

static bool is_event(struct piece word)
{
    return piece_length(word) > 1 && word.end[-1] == ':';
}

/* These two return how many words the fields up to the event take. */
static size_t parse_around_time(const struct words *words, size_t time, size_t limit, struct script_fields *fields)
{
    parse_task(words, time, fields);
    size_t next = time + 1;
    bool event_follows = next + 1 < limit && is_event(words->items[next + 1]);
    if (next < limit && (event_follows || width_of(words, next) >= PERIOD_WIDTH) &&
        piece_is_decimal(words->items[next], &fields->period))
        next++;
    if (next < limit && is_event(words->items[next])) {
        fields->event = (struct piece){words->items[next].start, words->items[next].end - 1};
        next++;
    }
    return next;
}

static size_t parse_without_time(const struct words *words, size_t limit, struct script_fields *fields)
{
    size_t count = limit;
    if (count && is_event(words->items[count - 1])) {
        count--;
        fields->event = (struct piece){words->items[count].start, words->items[count].end - 1};
    }
    uint64_t period;
    if (count && width_of(words, count - 1) >= PERIOD_WIDTH && piece_is_decimal(words->items[count - 1], &period)) {
        fields->period = period;
        count--;
    }
    parse_task(words, count, fields);
    return limit;
}

/* "symbol+0x1f (path)", where either part may be absent and both may hold parentheses and blanks. */
static void split_location(struct piece text, struct piece *symbol, struct piece *path)
{
    *symbol = text = piece_trim(text);
    *path = (struct piece){text.end, text.end};
    size_t depth = 0;
    for (size_t i = piece_ends_with(text, ")") ? piece_length(text) : 0; i-- > 0;) {
        const char *at = text.start + i;
        depth += *at == ')';
        if (*at != '(' || --depth > 0)
            continue;
        if (i == 0 || at[-1] == ' ') {
            *path = (struct piece){at + 1, text.end - 1};
            *symbol = piece_trim((struct piece){text.start, at});
        }
        break;
    }
    const char *plus = memrchr(symbol->start, '+', piece_length(*symbol)), *digits = plus;
    uint64_t offset;
    if (plus && take_text(&digits, "+0x") && piece_is_hex((struct piece){digits, symbol->end}, &offset))
        symbol->end = plus;
}

/* The last word that is as wide as an ip and no wider, or SIZE_MAX. Fields before it lack its leading blank. */
static size_t find_ip(const struct words *words, size_t first, bool branches_follow)
{
    size_t ip = SIZE_MAX;
    for (size_t i = first; i < words->count && !piece_is(words->items[i], "=>"); i++) {
        if (!is_address_field(words, i))
            continue;
        bool lone_addr = i == first && width_of(words, i) == ADDRESS_WIDTH && i + 1 == words->count && !branches_follow;
        bool data_follows = i + 2 < words->count && *words->items[i + 2].start == '|';
        if (i == first ? !lone_addr && !data_follows : span_of(words, i) == ADDRESS_COLUMN)
            ip = i;
    }
    return ip;
}

static void parse_memory_fields(const struct words *words, size_t first, size_t limit, struct script_fields *fields)
{
    size_t next = first;
    if (next < limit && is_address_field(words, next) && !(next + 1 < limit && *words->items[next + 1].start == '|'))
        piece_is_hex(words->items[next++], &fields->data_address);
    if (next + 1 >= limit || *words->items[next + 1].start != '|')
        return;
    piece_is_hex(words->items[next++], &fields->data_source);
    while (next < limit && !(span_of(words, next) > ID_WIDTH && piece_is_decimal(words->items[next], &fields->latency)))
        next++;
}

static void parse_addresses(const struct words *words, size_t first, bool branches_follow, struct script_fields *fields)
{
    size_t ip = find_ip(words, first, branches_follow);
    fields->ip_is_aligned = ip != SIZE_MAX;
    /* Text that lost its padding. */
    if (ip == SIZE_MAX && first < words->count && !is_address_field(words, first))
        ip = first;
    fields->has_ip = ip != SIZE_MAX && piece_is_hex(words->items[ip], &fields->ip);
    parse_memory_fields(words, first, MIN_OF(ip, words->count), fields);
    struct piece symbol;
    if (fields->has_ip)
        split_location((struct piece){words->items[ip].end, words->text.end}, &symbol, &fields->path);
    else
        fields->ip = 0;
}

/* Where the fields up to the event end, in a line without a time. */
static size_t find_end_of_header(const struct words *words, size_t first_address, bool branches_follow)
{
    uint64_t value;
    if (first_address < words->count || !branches_follow || words->count == 0)
        return first_address;
    /* An ip without padding has one blank before the branches; an ID or a period has two. */
    struct piece last = words->items[words->count - 1];
    bool is_number = piece_is_decimal(last, &value) && words->text.end - last.end > 1;
    return piece_is_hex(last, &value) && !is_number ? words->count - 1 : words->count;
}

struct script_fields fields_parse(struct piece text, bool branches_follow)
{
    struct words words;
    words.text = text;
    words.count = 0;
    for (struct piece word = piece_next_word(text.start, text.end); piece_length(word) && words.count < MOST_WORDS;
         word = piece_next_word(word.end, text.end))
        words.items[words.count++] = word;

    struct piece none = {text.end, text.end};
    struct script_fields fields = {
        .command = none, .event = none, .path = none, .pid = PID_UNKNOWN, .tid = PID_UNKNOWN};
    size_t limit = 0, time = 0;
    while (limit < words.count && !is_address_field(&words, limit))
        limit++;
    while (time < limit && !parse_time(words.items[time], &fields.time))
        time++;
    fields.has_time = time < limit;
    size_t used = fields.has_time
                      ? parse_around_time(&words, time, limit, &fields)
                      : parse_without_time(&words, find_end_of_header(&words, limit, branches_follow), &fields);
    parse_addresses(&words, used, branches_follow, &fields);

    int signs = fields.has_time + (fields.tid != PID_UNKNOWN) + (piece_length(fields.event) > 0);
    bool fits_command = piece_length(fields.command) <= COMMAND_WIDTH;
    fields.convincing = branches_follow || signs >= 2 || (fields.ip_is_aligned && fits_command);
    return fields;
}

bool fields_parse_frame(struct piece line, struct script_frame *frame)
{
    struct piece word = piece_next_word(line.start, line.end);
    take_text(&word.start, "0x");
    if (!piece_is_hex(word, &frame->address))
        return false;
    frame->column = (size_t)(word.end - line.start);
    split_location((struct piece){word.end, line.end}, &frame->symbol, &frame->path);
    return true;
}

/* "  a.c:12", "  ??:0", or without debug info "  libc.so.6[2724a]". */
bool fields_is_source_line(struct piece text)
{
    if (piece_length(text) < 3 || text.start[0] != ' ' || text.start[1] != ' ' || text.start[2] == ' ')
        return false;
    text = piece_trim(text);
    if (piece_ends_with(text, " (inlined)") || piece_ends_with(text, ":?"))
        return true;
    bool bracketed = piece_ends_with(text, "]");
    const char *mark = memrchr(text.start, bracketed ? '[' : ':', piece_length(text));
    uint64_t number;
    return mark && (bracketed ? piece_is_hex((struct piece){mark + 1, text.end - 1}, &number)
                              : piece_is_decimal((struct piece){mark + 1, text.end}, &number));
}
