/* Standing in for llvm-profgen, create_llvm_prof and create_gcov: their flags become those of `convert`. */
#pragma once

#include "base/error.h"

struct drop_in_tool;

/* By the name of a link or a command, which may end in a version, as in llvm-profgen-19. NULL if there is none. */
const struct drop_in_tool *drop_in_find(const char *name);
/* Takes the arguments after the name, and returns the exit status. */
int drop_in_main(const struct drop_in_tool *tool, char *const *arguments);
