/* The commands, in the order that --help lists them. */
#include "cli/command.h"

const struct command *const all_commands[] = {
    NULL,
};
