/*
 * Parses arguments by a command's tables. getopt_long is not used because it takes abbreviations, and a script that
 * relied on one would break when a later release adds an option.
 */
#pragma once

#include "cli/frame/command.h"

MUST_USE struct error *options_parse(const struct command *command, char *const *arguments, void *settings,
                                     string_list *operands, bool *wants_help);
/* For an option of text whose value is a duration, where 0 must differ from none. */
MUST_USE struct error *options_parse_duration(const char *text, double *seconds);
void options_release(const struct command *command, void *settings);
