#include "convert/signature.h"

#include <ctype.h>
#include <string.h>

enum {
    MOST_PARAMETER_LINES = 40
};

static void end_parameter(struct signature *signature, struct buffer *parameter)
{
    const char *text = buffer_as_string(parameter);
    text += strspn(text, " \t");
    if (*text && strcmp(text, "void") != 0)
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
        const char *end = open;
        while (end > line && isblank((unsigned char)end[-1]))
            end--;
        const char *start = end;
        while (start > line && (isalnum((unsigned char)start[-1]) || start[-1] == '_' || start[-1] & 0x80))
            start--;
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
