/* CMake remembers its compilers by absolute path, so its builds get a launcher in place of wrappers. */
#pragma once

#include "toolchain/optimize/workspace.h"

/* Ends with NULL. A new cache takes them from the environment. */
extern const char *const cmake_launcher_variables[];

/* Each does nothing unless the program lies in such a folder. */
MUST_USE struct error *cmake_add_launcher(struct workspace *work, const char *launcher);
/* Also works after a request to stop. */
MUST_USE struct error *cmake_remove_launcher(struct workspace *work, const char *launcher);
