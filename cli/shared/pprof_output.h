/* convert --format pprof: the call stacks of whole recordings, where other formats hold the counts of chosen binaries.
 */
#pragma once

#include "cli/shared/converter.h"

/* Writes the file, and prints warnings and the summary. */
MUST_USE struct error *pprof_output_run(const struct converter_settings *settings, string_list inputs);
