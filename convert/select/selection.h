/* Finds the binaries for a profile, and makes sure that they are the ones that were recorded. */
#pragma once

#include "convert/select/subject.h"

/* Opens a binary that the user named, and fails unless it has debug info. */
MUST_USE struct error *select_open_binary(const char *path, const struct binary_options *options,
                                          struct binary **binary);
/* Adds a binary that the user named: matched by build ID, else by name and fit, else by fit alone. */
MUST_USE struct error *select_binary(struct selection *selection, const struct conversion *conversion,
                                     const char *path);
/* Adds a recorded program and its own libraries, from their recorded paths. Fails if none has debug info.
 * From a store, it adds the hottest build that can be used, and leaves the rest waiting. */
MUST_USE struct error *select_program(struct selection *selection, const struct conversion *conversion,
                                      const struct module *program);
/* Adds one of those, or else warns that it is left out. */
void select_waiting_build(struct selection *selection, const struct conversion *conversion,
                          const struct ranked_module *build);
/* As select_program(), for the hottest program, passing over the system's own that have no debug info. */
MUST_USE struct error *select_hottest_program(struct selection *selection, const struct conversion *conversion);
