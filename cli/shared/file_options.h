/* The options of every command that writes a profile. They fill a struct profile_file_options, but for its format. */
#pragma once

#include "cli/frame/command.h"

extern const struct command_option file_options[];
