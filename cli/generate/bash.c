/* Completion for bash: the tables as one shell function, which completion.bash reads. */
#include "cli/generate/generate.h"

static const char script[] = {
#include "cli/generate/completion.bash.inc"
};

static const char *const kinds[] = {[COMPLETE_NOTHING] = "nothing",
                                    [COMPLETE_CHOICE] = "choice",
                                    [COMPLETE_FILE] = "file",
                                    [COMPLETE_DIRECTORY] = "directory",
                                    [COMPLETE_PROGRAM] = "program"};

static void append_value(struct buffer *out, const struct command_option *option)
{
    buffer_format(out, "'%s", option->type == OPTION_FLAG ? "flag" : kinds[completion_of_value(option)]);
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        buffer_format(out, " %s", *choice);
    buffer_text(out, "'");
}

static void append_case(struct buffer *out, const struct command *command, const struct command_action *action)
{
    buffer_format(out, "    '%s%s%s')\n        operands='", command->name, action ? " " : "",
                  action ? action->name : "");
    bool needs_action = command->actions && !action;
    buffer_text(out, needs_action ? "action" : kinds[completion_of_operands(command)]);
    for (size_t i = 0; needs_action && command->actions[i].name; i++)
        buffer_format(out, " %s", command->actions[i].name);
    buffer_text(out, "'\n        options=(");
    AUTO_VECTOR option_list options = options_of(command, action);
    VECTOR_EACH(option, &options) {
        if ((*option)->letter) {
            buffer_format(out, "\n            [-%c]=", (*option)->letter);
            append_value(out, *option);
        }
        if ((*option)->name) {
            buffer_format(out, "\n            [--%s]=", (*option)->name);
            append_value(out, *option);
        }
    }
    buffer_text(out, ") ;;\n");
}

void generate_bash(struct buffer *out)
{
    buffer_format(out,
                  "%s\n# Sets what may follow a command: each value is a kind, then any words to choose from.\n"
                  "_hotfeed_look_up() {\n    case $1 in\n",
                  script);
    for (const struct command *const *command = all_commands; *command; command++) {
        append_case(out, *command, NULL);
        for (const struct command_action *action = (*command)->actions; action && action->name; action++)
            append_case(out, *command, action);
    }
    buffer_text(out, "    '' | help)\n        operands='action help");
    for (const struct command *const *command = all_commands; *command; command++)
        buffer_format(out, " %s", (*command)->name);
    buffer_text(out, "'\n        options=([--help]=flag [--version]=flag) ;;\n"
                     "    *) operands=file options=() ;;\n    esac\n}\n");
}
