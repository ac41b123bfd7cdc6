#include "cli/drop_in/drop_in_flags.h"

#include "base/text.h"

#include <string.h>
#include <strings.h>

static const struct drop_in_flag *find_flag(const struct drop_in_tool *tool, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(tool->flags); i++)
        for (const struct drop_in_flag *flag = tool->flags[i]; flag && flag->name; flag++)
            if (strcmp(flag->name, name) == 0)
                return flag;
    return NULL;
}

/* Gives "true", "false" or NULL. */
static const char *read_truth(const char *value)
{
    static const char *const words[][2] = {{"true", "false"}, {"1", "0"}, {"yes", "no"}, {"t", "f"}, {"y", "n"}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        for (size_t side = 0; side < 2; side++)
            if (strcasecmp(value, words[i][side]) == 0)
                return words[0][side];
    return NULL;
}

static struct error *apply(const struct drop_in_flag *flag, const char *given, struct drop_in_request *request)
{
    const char *value = flag->is_switch ? read_truth(given) : given;
    if (!value)
        return error_new("--%s takes true or false, not '%s'", flag->name, given);
    if (flag->only && strcmp(value, flag->only) != 0)
        return error_new("--%s=%s is not supported: only %s is", flag->name, given, flag->only);
    void *field = (char *)request + flag->field;
    if (flag->is_stored && flag->is_switch)
        *(bool *)field = strcmp(value, "true") == 0;
    else if (flag->is_list)
        VECTOR_PUSH((string_list *)field, value);
    else if (flag->is_stored)
        *(const char **)field = value;
    return NULL;
}

/* Consumes a flag and its value. */
static struct error *parse_flag(const struct drop_in_tool *tool, char *const **next, struct drop_in_request *request)
{
    const char *word = *(*next)++;
    if (word[0] != '-' || !word[1])
        return error_new("'%s' is no flag, and %s takes no other arguments", word, tool->name);
    AUTO_FREE char *spelling = string_copy_length(word, strcspn(word, "="));
    const char *name = spelling + (word[1] == '-' ? 2 : 1);
    const char *value = word[strlen(spelling)] ? word + strlen(spelling) + 1 : NULL;
    request->wants_help = strcmp(name, "help") == 0 || strcmp(name, "h") == 0;
    request->wants_version = strcmp(name, "version") == 0;
    if (request->wants_help || request->wants_version)
        return NULL;

    const struct drop_in_flag *flag = find_flag(tool, name);
    if (!flag) {
        flag = text_starts_with(name, "no") && !value ? find_flag(tool, name + strlen("no")) : NULL;
        return flag && flag->is_switch
                   ? apply(flag, "false", request)
                   : error_new("the flag %s is not supported by hotfeed's %s", spelling, tool->name);
    }
    if (flag->is_switch)
        return apply(flag, value ? value : "true", request);
    if (!value && **next)
        value = *(*next)++;
    return value && *value ? apply(flag, value, request) : error_new("%s needs a value", spelling);
}

void drop_in_request_deinit(struct drop_in_request *request)
{
    VECTOR_DEINIT(&request->events);
    VECTOR_DEINIT(&request->event_lists);
}

struct error *drop_in_parse(const struct drop_in_tool *tool, char *const *arguments, struct drop_in_request *request)
{
    *request = tool->defaults;
    while (*arguments && !request->wants_help && !request->wants_version)
        TRY(parse_flag(tool, &arguments, request));
    return NULL;
}
