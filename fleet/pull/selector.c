#include "fleet/pull/selector.h"

#include "base/text.h"
#include "fleet/store/keys.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS

struct matcher {
    const char *name, *value;
    pcre2_code *pattern; /* NULL for = and != */
    bool is_negated;
};

struct selector {
    VECTOR(struct matcher) matchers;
    struct arena arena;
};

struct parser {
    const char *at;
    struct selector *selector;
};

static struct error *expected(const struct parser *parser, const char *what)
{
    if (!*parser->at)
        return error_new("it ends where %s should be", what);
    return error_new("%s should be at '%.20s'", what, parser->at);
}

static void skip_space(struct parser *parser)
{
    parser->at += strspn(parser->at, " \t\r\n");
}

static bool take(struct parser *parser, const char *token)
{
    skip_space(parser);
    bool is_there = text_starts_with(parser->at, token);
    parser->at += is_there ? strlen(token) : 0;
    return is_there;
}

/* NULL if there is none. */
static const char *take_word(struct parser *parser, const char *letters)
{
    skip_space(parser);
    size_t length = strspn(parser->at, letters);
    parser->at += length;
    return length ? arena_copy(&parser->selector->arena, parser->at - length, length) : NULL;
}

static void append_character(struct buffer *text, uint32_t code)
{
    unsigned following = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    buffer_u8(text, (uint8_t)((following ? 0xff80U >> following : 0) | code >> 6 * following));
    while (following--)
        buffer_u8(text, (uint8_t)(0x80 | (code >> 6 * following & 0x3f)));
}

/* Go's escapes, which Prometheus uses. The parser is at the backslash. */
static struct error *parse_escape(struct parser *parser, char quote, struct buffer *text)
{
    static const char letters[] = "abfnrtv\\", meanings[] = "\a\b\f\n\r\t\v\\";
    char kind = parser->at[1];
    const char *letter = kind ? strchr(letters, kind) : NULL;
    if (letter || kind == quote) {
        buffer_u8(text, (uint8_t)(letter ? meanings[letter - letters] : quote));
        parser->at += 2;
        return NULL;
    }
    bool is_octal = kind >= '0' && kind <= '7', is_byte = is_octal || kind == 'x';
    size_t length = is_octal ? 3 : kind == 'x' ? 2 : kind == 'u' ? 4 : kind == 'U' ? 8 : 0;
    const char *digits = parser->at + (is_octal ? 1 : 2);
    uint64_t code = 0;
    if (length && strspn(digits, is_octal ? "01234567" : DIGITS "abcdefABCDEF") >= length) {
        AUTO_FREE char *number = string_copy_length(digits, length);
        code = strtoull(number, NULL, is_octal ? 8 : 16);
    }
    if (!code || code > (is_byte ? 0xff : 0x10ffff) || (code >= 0xd800 && code < 0xe000))
        return error_detail(error_new("there is no valid escape at '%.10s'", parser->at),
                            "In a pattern, double the backslash, or put the pattern between `backticks`.");
    if (is_byte)
        buffer_u8(text, (uint8_t)code);
    else
        append_character(text, (uint32_t)code);
    parser->at = digits + length;
    return NULL;
}

static bool is_at_string(struct parser *parser)
{
    skip_space(parser);
    return *parser->at && strchr("\"'`", *parser->at);
}

static struct error *parse_string(struct parser *parser, const char **string)
{
    if (!is_at_string(parser))
        return expected(parser, "a value in quotes");
    char quote = *parser->at++;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    while (*parser->at != quote) {
        if (!*parser->at)
            return expected(parser, "the closing quote");
        if (*parser->at == '\\' && quote != '`')
            TRY(parse_escape(parser, quote, &text));
        else
            buffer_u8(&text, (uint8_t)*parser->at++);
    }
    parser->at++;
    *string = arena_string(&parser->selector->arena, buffer_as_string(&text));
    return NULL;
}

static struct error *pattern_error(const struct matcher *matcher, int code)
{
    PCRE2_UCHAR reason[160];
    pcre2_get_error_message(code, reason, sizeof reason);
    return error_new("cannot use the pattern '%s' for %s: %s", matcher->value, matcher->name, (const char *)reason);
}

/* As in Prometheus, a pattern must match the whole value, and a dot matches a line break too. */
static struct error *compile(struct matcher *matcher)
{
    int code;
    PCRE2_SIZE offset;
    matcher->pattern = pcre2_compile((PCRE2_SPTR)matcher->value, PCRE2_ZERO_TERMINATED,
                                     PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY |
                                         PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_NEVER_BACKSLASH_C,
                                     &code, &offset, NULL);
    return matcher->pattern ? NULL : pattern_error(matcher, code);
}

static struct error *parse_matcher(struct parser *parser)
{
    struct matcher matcher = {0};
    if (is_at_string(parser))
        TRY(parse_string(parser, &matcher.name));
    else if (!strspn(parser->at, DIGITS))
        matcher.name = take_word(parser, NAME_LETTERS);
    if (!matcher.name)
        return expected(parser, "the name of a label");
    matcher.is_negated = take(parser, "!~");
    bool is_pattern = matcher.is_negated || take(parser, "=~");
    if (!is_pattern) {
        matcher.is_negated = take(parser, "!=");
        if (!matcher.is_negated && !take(parser, "="))
            return expected(parser, "one of =, !=, =~ and !~");
    }
    TRY(parse_string(parser, &matcher.value));
    TRY(is_pattern ? compile(&matcher) : NULL);
    VECTOR_PUSH(&parser->selector->matchers, matcher);
    return NULL;
}

static struct error *parse_all(struct parser *parser)
{
    const char *service = take_word(parser, NAME_LETTERS ":.-");
    if (service)
        VECTOR_PUSH(&parser->selector->matchers, (struct matcher){.name = "service", .value = service});
    bool has_braces = take(parser, "{");
    if (!has_braces && (!service || *parser->at))
        return expected(parser, "'{'");
    while (has_braces && !take(parser, "}")) {
        TRY(parse_matcher(parser));
        if (!take(parser, ",") && *parser->at != '}')
            return expected(parser, "',' or '}'");
    }
    skip_space(parser);
    return *parser->at ? expected(parser, "its end") : NULL;
}

struct error *selector_parse(const char *text, struct selector **selector)
{
    struct parser parser = {text, NEW(struct selector)};
    struct error *error = parse_all(&parser);
    *selector = error ? NULL : parser.selector;
    if (!error)
        return NULL;
    selector_destroy(parser.selector);
    return error_detail(error_context(error, "cannot read the selector '%s'", text),
                        "Write it as '{service=\"search\", host=~\"web-.*\"}', with single quotes for the shell.");
}

bool selector_mentions(const struct selector *selector, const char *name)
{
    VECTOR_EACH(matcher, &selector->matchers)
        if (strcmp(matcher->name, name) == 0)
            return true;
    return false;
}

static struct error *matcher_takes(const struct matcher *matcher, const char *value, bool *takes)
{
    if (!matcher->pattern) {
        *takes = (strcmp(value, matcher->value) == 0) != matcher->is_negated;
        return NULL;
    }
    pcre2_match_data *data = pcre2_match_data_create(1, NULL);
    if (!data)
        memory_exhausted();
    int result = pcre2_match(matcher->pattern, (PCRE2_SPTR)value, PCRE2_ZERO_TERMINATED, 0, 0, data, NULL);
    pcre2_match_data_free(data);
    *takes = (result >= 0) != matcher->is_negated;
    return result >= 0 || result == PCRE2_ERROR_NOMATCH ? NULL : pattern_error(matcher, result);
}

struct error *selector_takes_value(const struct selector *selector, const char *name, const char *value, bool *takes)
{
    *takes = true;
    VECTOR_EACH(matcher, &selector->matchers)
        if (*takes && strcmp(matcher->name, name) == 0)
            TRY(matcher_takes(matcher, value, takes));
    return NULL;
}

struct error *selector_takes(const struct selector *selector, const label_list *labels, bool *takes)
{
    *takes = true;
    VECTOR_EACH(matcher, &selector->matchers)
        if (*takes && strcmp(matcher->name, BUILD_ID_LABEL) != 0)
            TRY(matcher_takes(matcher, key_label(labels, matcher->name), takes));
    return NULL;
}

void selector_destroy(struct selector *selector)
{
    if (!selector)
        return;
    VECTOR_EACH(matcher, &selector->matchers)
        pcre2_code_free(matcher->pattern);
    VECTOR_DEINIT(&selector->matchers);
    arena_deinit(&selector->arena);
    free(selector);
}
