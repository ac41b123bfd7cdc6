/* --format counts: what recordings say, before any binary is read. */
#pragma once

#include "cli/shared/converter.h"

/* Writes the file, and prints warnings and the summary. */
MUST_USE struct error *counts_output_run(const struct converter_settings *settings, string_list inputs);
