/* The few lines that end a conversion. */
#pragma once

#include "convert/conversion.h"

void summary_print_profile(const struct conversion *conversion, const struct selection *selection, size_t functions,
                           const char *path);
/* What holds for all profiles of one conversion. The recorder's summary has already named source and losses. */
void summary_print_recording(const struct conversion *conversion, bool follows_recorder);
/* What could not be read. */
void summary_print_skipped(const struct counts *counts);
/* Names the hot programs that the selection leaves out. */
void summary_print_other_programs(const struct conversion *conversion, const struct selection *selection);
void summary_print_next_step(const char *command, bool needs_renaming);
