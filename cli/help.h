/* --help, from the command tables. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

void help_print_overview(FILE *stream);
void help_print_command(const struct command *command);
