/* The few lines that end a conversion. */
#pragma once

#include "convert/conversion.h"

void summary_print_profile(const struct conversion *conversion, const struct selection *selection,
                           const struct profile *profile, const char *path);
/* Names the hot programs that the selection leaves out. */
void summary_print_other_programs(const struct conversion *conversion, const struct selection *selection);
void summary_print_next_step(const char *path);
