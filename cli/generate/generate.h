/* The manual page and the completions, from the command tables. The build runs this; it is no part of hotfeed. */
#pragma once

#include "base/buffer.h"
#include "cli/frame/command.h"

void generate_manual(struct buffer *out, const char *date);
void generate_bash(struct buffer *out);
void generate_zsh(struct buffer *out);

/* What a shell can offer for an option's value or an operand. */
enum completion {
    COMPLETE_NOTHING,
    COMPLETE_CHOICE,
    COMPLETE_FILE,
    COMPLETE_DIRECTORY,
    COMPLETE_PROGRAM,
};

typedef VECTOR(const struct command_option *) option_list;

/* Those that one of the command's actions takes, or for NULL all of them. --help is the last. */
option_list options_of(const struct command *command, const struct command_action *action);
enum completion completion_of_value(const struct command_option *option);
enum completion completion_of_operands(const struct command *command);
