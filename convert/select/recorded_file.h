/* Finds the file that a recorded module was, wherever it is now. */
#pragma once

#include "convert/select/subject.h"

/*
 * Looks among the files held since the run, at recorded_paths(), and wherever debug files are sought. Gives the first
 * with the module's build ID and debug info, else the first with that ID, else the first that opens: the caller has to
 * check it.
 */
MUST_USE struct error *recorded_file_open(const struct conversion *conversion, const struct module *module,
                                          struct binary **binary);
/* Whether the recording shows that this very file ran under the module's path, but as another module. */
bool recorded_file_is_other_version(const struct conversion *conversion, const struct module *module,
                                    const struct binary *binary);
