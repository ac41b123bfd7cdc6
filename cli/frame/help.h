/* --help, from the command tables. */
#pragma once

#include "cli/frame/command.h"

#include <stdio.h>

/* What hotfeed is for, and the three lines that show it. */
extern const char help_purpose[], help_main_job[];

void help_print_overview(FILE *stream);
void help_print_command(const struct command *command);
