/* What both shells' completions read from the tables. */
#include "cli/generate/generate.h"

#include <string.h>

option_list options_of(const struct command *command, const struct command_action *action)
{
    static const struct command_option help = {.name = "help", .letter = 'h', .help = "Describe this command."};
    option_list options = {0};
    for (size_t i = 0; i < MOST_OPTION_GROUPS && command->groups[i].options; i++)
        for (const struct command_option *option = command->groups[i].options; option->help; option++)
            if (!action || command_option_fits(option, (size_t)(action - command->actions)))
                VECTOR_PUSH(&options, option);
    VECTOR_PUSH(&options, &help);
    return options;
}

enum completion completion_of_value(const struct command_option *option)
{
    static const struct {
        const char *value;
        enum completion completion;
    } kinds[] = {{"FILE", COMPLETE_FILE},     {"ELF", COMPLETE_FILE},        {"BINARY", COMPLETE_FILE},
                 {"PROFILE", COMPLETE_FILE},  {"BASE", COMPLETE_FILE},       {"PATH", COMPLETE_FILE},
                 {"DIR", COMPLETE_DIRECTORY}, {"STORE", COMPLETE_DIRECTORY}, {"BUILD_DIR", COMPLETE_DIRECTORY},
                 {"CC", COMPLETE_PROGRAM}};
    if (option->type == OPTION_CHOICE)
        return COMPLETE_CHOICE;
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (strcmp(kinds[i].value, option->value) == 0)
            return kinds[i].completion;
    return COMPLETE_NOTHING;
}

enum completion completion_of_operands(const struct command *command)
{
    return command->runs_program ? COMPLETE_PROGRAM : COMPLETE_FILE;
}
