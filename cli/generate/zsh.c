/* Completion for zsh: one call of _arguments for each command and action. */
#include "cli/generate/generate.h"

#include <string.h>

static const char *const completers[] = {[COMPLETE_NOTHING] = " ",
                                         [COMPLETE_CHOICE] = "",
                                         [COMPLETE_FILE] = "_files",
                                         [COMPLETE_DIRECTORY] = "_files -/",
                                         [COMPLETE_PROGRAM] = "_command_names -e"};

/* The first sentence, for use between single quotes. */
static void append_description(struct buffer *out, const char *text)
{
    for (; *text && *text != '\n' && !(*text == '.' && strchr(" \n", text[1])); text++) {
        if (*text == '\'')
            buffer_text(out, "'\\''");
        else
            buffer_format(out, "%s%c", strchr("[]:\\", *text) ? "\\" : "", *text);
    }
}

static void append_option(struct buffer *out, const struct command_option *option, bool is_long)
{
    bool is_flag = option->type == OPTION_FLAG;
    buffer_format(out, " \\\n        '%s", option->type == OPTION_LIST ? "*" : "");
    if (is_long)
        buffer_format(out, "--%s%s[", option->name, is_flag ? "" : "=");
    else
        buffer_format(out, "-%c%s[", option->letter, is_flag ? "" : "+");
    append_description(out, option->help);
    buffer_text(out, "]");
    if (!is_flag)
        buffer_format(out, ":%s:%s", option->value, completers[completion_of_value(option)]);
    for (size_t i = 0; option->choices && option->choices[i]; i++)
        buffer_format(out, "%s%s%s", i ? " " : "(", option->choices[i], option->choices[i + 1] ? "" : ")");
    buffer_text(out, "'");
}

static void append_case(struct buffer *out, const struct command *command, const struct command_action *action)
{
    /* An action may stand anywhere among the options. */
    buffer_format(out, "    '%s '*", command->name);
    if (action)
        buffer_format(out, "' %s '*", action->name);
    buffer_text(out, ") _arguments -s -S");
    AUTO_VECTOR option_list options = options_of(command, action);
    VECTOR_EACH(option, &options) {
        if ((*option)->letter)
            append_option(out, *option, false);
        if ((*option)->name)
            append_option(out, *option, true);
    }
    buffer_text(out, " \\\n        ");
    if (command->actions && !action)
        buffer_format(out, "'1:action:_hotfeed_%s_actions' ;;\n", command->name);
    else if (completion_of_operands(command) == COMPLETE_PROGRAM)
        buffer_format(out, "'(-)1:program:%s' '*:argument:_files' ;;\n", completers[COMPLETE_PROGRAM]);
    else
        buffer_text(out, "'*:file:_files' ;;\n");
}

static void append_item(struct buffer *out, const char *name, const char *help)
{
    buffer_format(out, "        '%s:", name);
    append_description(out, help);
    buffer_text(out, "'\n");
}

static void append_lists(struct buffer *out)
{
    buffer_text(out, "_hotfeed_commands() {\n    local -a items=(\n");
    for (const struct command *const *command = all_commands; *command; command++)
        append_item(out, (*command)->name, (*command)->summary);
    buffer_text(out, "    )\n    _describe command items\n}\n\n");
    for (const struct command *const *command = all_commands; *command; command++) {
        if (!(*command)->actions)
            continue;
        buffer_format(out, "_hotfeed_%s_actions() {\n    local -a items=(\n", (*command)->name);
        for (const struct command_action *action = (*command)->actions; action->name; action++)
            append_item(out, action->name, action->help);
        buffer_text(out, "    )\n    _describe action items\n}\n\n");
    }
}

void generate_zsh(struct buffer *out)
{
    buffer_text(out, "#compdef hotfeed\n\n");
    append_lists(out);
    buffer_text(out,
                "if ((CURRENT == 2)); then\n"
                "    _arguments '--help[List the commands]' '--version[Print the version]' '1: :_hotfeed_commands'\n"
                "    return\nfi\nshift words\n((CURRENT--))\n\n"
                "case \"$words[1]  $words[2,CURRENT-1] \" in\n");
    for (const struct command *const *command = all_commands; *command; command++) {
        for (const struct command_action *action = (*command)->actions; action && action->name; action++)
            append_case(out, *command, action);
        append_case(out, *command, NULL);
    }
    buffer_text(out, "    'help '*) _hotfeed_commands ;;\n    *) _files ;;\nesac\n");
}
