#include "cli/frame/options.h"

#include "base/buffer.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <string.h>

struct parser {
    const struct command *command;
    char *const *next;
    char *settings;
};

/* Looks up a long name, or a letter if name is NULL. */
static const struct command_option *find_option(const struct parser *parser, const char *name, char letter,
                                                void **field)
{
    for (size_t i = 0; i < MOST_OPTION_GROUPS && parser->command->groups[i].options; i++) {
        const struct option_group *group = &parser->command->groups[i];
        for (const struct command_option *option = group->options; option->help; option++) {
            if (name ? option->name && strcmp(option->name, name) == 0 : option->letter == letter) {
                *field = parser->settings + group->field + option->field;
                return option;
            }
        }
    }
    return NULL;
}

static struct error *check_bounds(const struct command_option *option, double number, const char *text)
{
    if (number >= option->least && (option->most == 0 || number <= option->most))
        return NULL;
    if (option->most == 0)
        return error_new("must be at least %.12g, not %s", option->least, text);
    return error_new("must be from %.12g to %.12g, not %s", option->least, option->most, text);
}

static struct error *parse_count(const struct command_option *option, const char *text, uint64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || errno)
        return error_new("takes a whole number, not '%s'", text);
    return check_bounds(option, (double)*count, text);
}

static struct error *parse_number(const struct command_option *option, const char *text, double *number)
{
    char *end;
    *number = strtod(text, &end);
    bool understood = *end == 0 || (strcmp(end, "%") == 0 && strcmp(option->value, "PERCENT") == 0);
    bool in_milliseconds = option->type == OPTION_MILLISECONDS;
    double seconds;
    if (option->type != OPTION_NUMBER && text_to_seconds(text, &seconds)) {
        *number = seconds * (in_milliseconds ? 1000 : 1);
        understood = true;
    }
    if (end == text || !understood || !isfinite(*number))
        return error_new("takes %s, not '%s'",
                         in_milliseconds                   ? "milliseconds, or a time such as 500us"
                         : option->type == OPTION_DURATION ? "seconds, or a time such as 500ms, 2m, 1h30m or 7d"
                                                           : "a number",
                         text);
    return check_bounds(option, *number, text);
}

struct error *options_parse_duration(const char *text, double *seconds)
{
    return parse_number(&(struct command_option){.type = OPTION_DURATION, .value = "SECONDS"}, text, seconds);
}

static struct error *parse_choice(const struct command_option *option, const char *text, void *field)
{
    CLEANUP(buffer_deinit) struct buffer known = {0};
    for (unsigned i = 0; option->choices[i]; i++) {
        if (strcmp(option->choices[i], text) == 0) {
            memcpy(field, &i, sizeof i);
            return NULL;
        }
        buffer_format(&known, "%s%s", i == 0 ? "" : option->choices[i + 1] ? ", " : " or ", option->choices[i]);
    }
    return error_new("takes %s, not '%s'", buffer_as_string(&known), text);
}

/* `attached` is the value that stood in the option's own argument, if any. */
static struct error *apply(struct parser *parser, const struct command_option *option, void *field,
                           const char *attached)
{
    if (option->type == OPTION_FLAG) {
        *(bool *)field = true;
        return attached ? error_new("takes no value") : NULL;
    }
    const char *text = attached;
    if (!text && *parser->next && strcmp(*parser->next, "--") != 0)
        text = *parser->next++;
    if (!text || !*text)
        return error_new("needs a value (%s)", option->value);
    switch (option->type) {
    case OPTION_LIST:
        VECTOR_PUSH((string_list *)field, text);
        return NULL;
    case OPTION_COUNT:
        return parse_count(option, text, field);
    case OPTION_NUMBER:
    case OPTION_DURATION:
    case OPTION_MILLISECONDS:
        return parse_number(option, text, field);
    case OPTION_CHOICE:
        return parse_choice(option, text, field);
    default:
        *(const char **)field = text;
        return NULL;
    }
}

static struct error *parse_long(struct parser *parser, const char *word)
{
    const char *equals = strchr(word, '=');
    AUTO_FREE char *name = string_copy_length(word, equals ? (size_t)(equals - word) : strlen(word));
    void *field;
    const struct command_option *option = find_option(parser, name, 0, &field);
    if (!option)
        return error_new("unknown option --%s", name);
    return error_context(apply(parser, option, field, equals ? equals + 1 : NULL), "--%s", name);
}

static struct error *parse_letters(struct parser *parser, const char *letters)
{
    for (const char *letter = letters; *letter; letter++) {
        void *field;
        const struct command_option *option = find_option(parser, NULL, *letter, &field);
        if (!option && letter == letters)
            return error_new("unknown option -%s", letters);
        if (!option)
            return error_new("unknown option -%c in -%s", *letter, letters);
        bool takes_value = option->type != OPTION_FLAG;
        TRY(error_context(apply(parser, option, field, takes_value && letter[1] ? letter + 1 : NULL), "-%c", *letter));
        if (takes_value)
            break;
    }
    return NULL;
}

struct error *options_parse(const struct command *command, char *const *arguments, void *settings,
                            string_list *operands, bool *wants_help)
{
    struct parser parser = {.command = command, .next = arguments, .settings = settings};
    for (bool options_ended = false; *parser.next && !*wants_help;) {
        const char *word = *parser.next++;
        if (options_ended || word[0] != '-' || word[1] == 0) {
            VECTOR_PUSH(operands, word);
            options_ended |= command->runs_program;
        } else if (strcmp(word, "--") == 0) {
            options_ended = true;
        } else if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
            *wants_help = true;
        } else {
            TRY(word[1] == '-' ? parse_long(&parser, word + 2) : parse_letters(&parser, word + 1));
        }
    }
    VECTOR_PUSH(operands, NULL);
    operands->count--;
    return NULL;
}

void options_release(const struct command *command, void *settings)
{
    for (size_t i = 0; i < MOST_OPTION_GROUPS && command->groups[i].options; i++)
        for (const struct command_option *option = command->groups[i].options; option->help; option++)
            if (option->type == OPTION_LIST)
                VECTOR_DEINIT((string_list *)((char *)settings + command->groups[i].field + option->field));
}
