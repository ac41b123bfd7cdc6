#include "emit/profile/llvm_text.h"

#include "base/text.h"

#include <string.h>

struct text_reader {
    struct profile *profile;
    VECTOR(struct function_profile *) open; /* the function, then the inlined calls around the current line */
    VECTOR(struct context_frame) callers;
};

/* Consumes a decimal number. Fails, without moving, if there is none or it is over `most`. */
static bool take_number(char **text, uint64_t most, uint64_t *value)
{
    char *next = *text;
    for (*value = 0; *next >= '0' && *next <= '9'; next++)
        if (__builtin_mul_overflow(*value, 10, value) || __builtin_add_overflow(*value, *next - '0', value))
            return false;
    if (next == *text || *value > most)
        return false;
    *text = next;
    return true;
}

/* Cuts ":NUMBER" off the end of a name, which may hold colons itself. */
static bool cut_count(char *text, uint64_t *count)
{
    char *colon = strrchr(text, ':');
    if (!colon || colon == text)
        return false;
    *colon++ = '\0';
    return take_number(&colon, UINT64_MAX, count) && !*colon;
}

static bool take_offset(char **text, struct location *at)
{
    uint64_t offset = 0, discriminator = 0;
    if (!take_number(text, LLVM_MOST_LINE_OFFSET, &offset))
        return false;
    if (**text == '.') {
        ++*text;
        if (!take_number(text, UINT32_MAX, &discriminator))
            return false;
    }
    *at = (struct location){.offset = (uint32_t)offset, .discriminator = (uint32_t)discriminator};
    return true;
}

static bool take_location(char **text, struct location *at)
{
    if (!take_offset(text, at) || !text_starts_with(*text, ": "))
        return false;
    *text += 1 + strspn(*text + 1, " ");
    return true;
}

/* Consumes "NAME:COUNT" and returns the name, or NULL. It ends at the first colon that a whole number follows. */
static const char *take_target(char **text, uint64_t *count)
{
    char *name = *text;
    for (char *colon = strchr(name + 1, ':'); colon; colon = strchr(colon + 1, ':')) {
        char *rest = colon + 1;
        if (take_number(&rest, UINT64_MAX, count) && (!*rest || *rest == ' ')) {
            *colon = '\0';
            *text = rest;
            return name;
        }
    }
    return NULL;
}

/* Drops trailing blanks, and says whether anything but a comment is left. */
static bool trim_to_content(char *line, size_t length)
{
    while (length && (line[length - 1] == ' ' || line[length - 1] == '\r'))
        line[--length] = '\0';
    return length && line[strspn(line, " ")] != '#';
}

/* Consumes the brackets and the callers of a context, and leaves the function's own name. */
static bool take_callers(struct text_reader *reader, char **text)
{
    if (!text_ends_with(++*text, "]"))
        return false;
    (*text)[strlen(*text) - 1] = '\0';
    reader->callers.count = 0;
    for (char *end; (end = strstr(*text, " @ ")); *text = end + strlen(" @ ")) {
        *end = '\0';
        struct context_frame frame = {.name = *text};
        char *place = strchr(*text, ':');
        if (!place || place == *text)
            return false;
        *place++ = '\0';
        if (!take_offset(&place, &frame.at) || *place)
            return false;
        VECTOR_PUSH(&reader->callers, frame);
    }
    return **text;
}

static bool take_labelled(char *text, const char *label, uint64_t most, uint64_t *value)
{
    if (!text_starts_with(text, label))
        return false;
    text += strlen(label);
    text += strspn(text, " ");
    return take_number(&text, most, value) && !*text;
}

/* Text has no header, so these lines also tell the profile's kind, as they do for LLVM. */
static struct error *read_metadata(struct profile *profile, struct function_profile *function, char *text)
{
    uint64_t value = 0;
    if (strcmp(text, "!Flat") == 0) /* llvm-profdata drops this mark too */
        return NULL;
    if (take_labelled(text, "!CFGChecksum:", UINT64_MAX, &value)) {
        if (value && function->checksum && value != function->checksum)
            return error_new("%s is listed twice, with different checksums", function->name);
        profile->kind = PROFILE_PROBES;
        function->checksum = value ? value : function->checksum;
        return NULL;
    }
    if (!take_labelled(text, "!Attributes:", UINT32_MAX, &value))
        return error_new("expected '!CFGChecksum: NUMBER' or '!Attributes: NUMBER'");
    function->attributes |= (uint32_t)value;
    if (value & ATTRIBUTE_SHOULD_BE_INLINED && profile->contexts == CONTEXTS_NONE)
        profile->contexts = CONTEXTS_PREINLINED;
    return NULL;
}

static struct error *read_header(struct text_reader *reader, char *text)
{
    uint64_t total = 0, head = 0;
    if (!cut_count(text, &head) || !cut_count(text, &total))
        return error_new("expected 'NAME:TOTAL:HEAD'");
    struct profile *profile = reader->profile;
    bool is_context = *text == '[';
    if (profile->functions.count && is_context != (profile->contexts == CONTEXTS_FLAT))
        return error_new("functions with and without a [context] do not mix in one profile");
    if (is_context && !take_callers(reader, &text))
        return error_new("expected a context as '[CALLER:OFFSET @ ... @ NAME]', with offsets up to %d",
                         LLVM_MOST_LINE_OFFSET);
    if (is_context)
        profile->contexts = CONTEXTS_FLAT;
    struct function_profile *function = profile_context(profile, reader->callers.items, reader->callers.count, text);
    function->total = add_saturating(function->total, total);
    function->head = add_saturating(function->head, head);
    reader->open.count = 0;
    VECTOR_PUSH(&reader->open, function);
    return NULL;
}

static struct error *read_targets(struct profile *profile, struct profile_line *line, char *text)
{
    while (*(text += strspn(text, " "))) {
        uint64_t count = 0;
        const char *name = take_target(&text, &count);
        if (!name)
            return error_new("expected a call target as 'NAME:COUNT'");
        struct call_target *target = profile_target(profile, line, name);
        target->count = add_saturating(target->count, count);
        if (line->targets.count > LLVM_MOST_TARGETS)
            return error_new("one line has more than %d call targets", LLVM_MOST_TARGETS);
    }
    return NULL;
}

static struct error *read_inlined(struct text_reader *reader, struct location at, char *text)
{
    uint64_t total = 0;
    if (!cut_count(text, &total))
        return error_new("expected a count below 2^64, or an inlined call as 'NAME:TOTAL'");
    if (reader->open.count > PROFILE_MOST_INLINE_DEPTH)
        return error_new("calls are inlined more than %d deep", PROFILE_MOST_INLINE_DEPTH);
    struct function_profile *callee = profile_append_inlined(reader->profile, *VECTOR_LAST(&reader->open), at, text);
    callee->total = add_saturating(callee->total, total);
    VECTOR_PUSH(&reader->open, callee);
    return NULL;
}

static struct error *read_line(struct text_reader *reader, char *text)
{
    size_t depth = strspn(text, " ");
    text += depth;
    if (*text == '\t')
        return error_new("profiles are indented with spaces, not tabs");
    if (!depth)
        return read_header(reader, text);
    if (!reader->open.count)
        return error_new("expected 'NAME:TOTAL:HEAD' before the first indented line");
    reader->open.count = MIN_OF(reader->open.count, depth);
    /* Extbinary has no room for these, so they would be lost without a word. */
    if (*text == '!' && reader->open.count > 1 && reader->profile->contexts == CONTEXTS_FLAT)
        return error_new("an inlined call in a [context] cannot have a checksum or attributes");
    if (*text == '!')
        return read_metadata(reader->profile, *VECTOR_LAST(&reader->open), text);
    struct location at;
    if (!take_location(&text, &at))
        return error_new("expected 'OFFSET[.DISCRIMINATOR]: ', with an offset up to %d", LLVM_MOST_LINE_OFFSET);

    if (text_starts_with(text, "vtables ")) {
        reader->profile->had_vtable_counts = true;
        return NULL;
    }
    uint64_t count = 0;
    char *rest = text;
    if (!take_number(&rest, UINT64_MAX, &count) || (*rest && *rest != ' '))
        return read_inlined(reader, at, text);
    struct profile_line *line = profile_append_line(*VECTOR_LAST(&reader->open), at);
    line->count = add_saturating(line->count, count);
    return read_targets(reader->profile, line, rest);
}

static struct error *read_lines(struct text_reader *reader, struct input *input)
{
    for (size_t number = 1;; number++) {
        char *text = NULL;
        size_t length = 0;
        TRY(input_line(input, &text, &length));
        if (!text && !profile_sort(reader->profile, LLVM_MOST_TARGETS))
            return error_new("%s: one line has more than %d call targets", input_name(input), LLVM_MOST_TARGETS);
        if (!text)
            return NULL;
        struct error *error = NULL;
        if (strlen(text) != length)
            error = error_new("a NUL byte has no place in a text profile");
        else if (trim_to_content(text, length))
            error = read_line(reader, text);
        if (error)
            return error_context(error, "%s, line %zu", input_name(input), number);
    }
}

struct error *llvm_text_read(struct input *input, struct profile *profile)
{
    struct text_reader reader = {.profile = profile};
    struct error *error = read_lines(&reader, input);
    VECTOR_DEINIT(&reader.open);
    VECTOR_DEINIT(&reader.callers);
    return error;
}

static bool starts_body(char *text)
{
    if (*text++ != ' ')
        return false;
    struct location at;
    uint64_t count = 0;
    if (*text == '!')
        return true;
    text += strspn(text, " ");
    /* perf script's "SECONDS.FRACTION: PERIOD EVENT: ..." starts alike, but does not end in a count. */
    return take_location(&text, &at) && (cut_count(text, &count) || (take_number(&text, UINT64_MAX, &count) && !*text));
}

/*
 * A header is not enough, since any line that ends in a time of day looks like one: what follows must fit too. If the
 * first line is one word, either may be malformed, so that the reader can say which.
 */
bool llvm_text_detect(struct byte_span start)
{
    AUTO_FREE char *copy = memory_zeroed(start.size + 1, 1);
    if (start.size)
        memcpy(copy, start.bytes, start.size);
    bool has_header = false, has_word = false;
    for (char *rest = copy; rest;) {
        char *line = strsep(&rest, "\r\n");
        uint64_t total = 0, head = 0;
        if (!trim_to_content(line, strlen(line)))
            continue;
        if (*line == ' ')
            return (has_header || has_word) && starts_body(line);
        bool is_word = !has_header && !has_word && !strpbrk(line, " \t/") && (*line < '0' || *line > '9');
        has_header = cut_count(line, &head) && cut_count(line, &total);
        if (has_header == is_word)
            return is_word;
        has_word = is_word;
    }
    return has_header;
}
