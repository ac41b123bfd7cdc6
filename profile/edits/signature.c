#include "profile/edits/signature.h"

#include "profile/edits/line_hashes.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_PARAMETER_LINES = 40
};

/* Where the word starts that stands before `end`, blanks apart. Sets *end to its end. */
static const char *word_before(const char *text, const char **end)
{
    while (*end > text && isblank((unsigned char)(*end)[-1]))
        --*end;
    const char *start = *end;
    while (start > text && is_in_word(start[-1]))
        start--;
    return start;
}

uint32_t parameter_type_hash(const char *parameter)
{
    static const char *const type_words[] = {"char", "short", "int", "long", "double"};
    const char *end = parameter + strcspn(parameter, "="), *start = word_before(parameter, &end);
    AUTO_FREE char *word = string_format("%.*s", (int)(end - start), start);
    AUTO_FREE char *before = string_format("%.*s", (int)(start - parameter), parameter);
    AUTO_FREE char *all = string_format("%s%s", before, word);
    uint32_t hash = line_hash(before);
    bool is_name = start > parameter && start[-1] != ':' && hash != line_hash("const") && hash != line_hash("struct");
    for (size_t i = 0; i < COUNT_OF(type_words); i++)
        is_name = is_name && strcmp(word, type_words[i]) != 0;
    return is_name ? hash : line_hash(all);
}

static void end_parameter(struct signature *signature, struct buffer *parameter)
{
    const char *text = buffer_as_string(parameter);
    text += strspn(text, " \t");
    if (*text && line_hash(text) != line_hash("void"))
        VECTOR_PUSH(&signature->parameters, string_copy(text));
    parameter->count = 0;
}

static void read_parameters(struct signature *signature, const struct source_text *text, size_t index, const char *at)
{
    CLEANUP(buffer_deinit) struct buffer parameter = {0};
    size_t depth = 0, end = MIN_OF(text->lines.count, index + MOST_PARAMETER_LINES);
    for (;; at++) {
        while (!*at || (at[0] == '/' && at[1] == '/')) {
            if (++index == end)
                return;
            at = text->lines.items[index];
            buffer_u8(&parameter, ' ');
        }
        const char *comment_end = at[0] == '/' && at[1] == '*' ? strstr(at + 2, "*/") : NULL;
        if (comment_end) {
            at = comment_end + 1;
            buffer_u8(&parameter, ' ');
            continue;
        }
        if (!depth && (*at == ',' || *at == ')')) {
            end_parameter(signature, &parameter);
            if (*at == ')')
                return;
            continue;
        }
        depth += strchr("(<[{", *at) != NULL;
        depth -= depth && strchr(")>]}", *at);
        buffer_u8(&parameter, (uint8_t)*at);
    }
}

bool signature_read(struct signature *signature, const struct source_text *text, size_t line_index, size_t ordinal)
{
    signature_deinit(signature);
    const char *line = text->lines.items[line_index];
    for (const char *open = line; (open = strchr(open, '(')); open++) {
        const char *end = open, *start = word_before(line, &end);
        if (start == end || ordinal--)
            continue;
        signature->identifier = string_format("%.*s", (int)(end - start), start);
        read_parameters(signature, text, line_index, open + 1);
        return true;
    }
    return false;
}

void signature_deinit(struct signature *signature)
{
    free(signature->identifier);
    signature->identifier = NULL;
    string_vector_deinit(&signature->parameters);
    signature->parameters = (string_vector){0};
}
