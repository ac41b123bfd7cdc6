/* The few lines that end a conversion. */
#pragma once

#include "cli/shared/converter.h"
#include "convert/sufficiency.h"

void summary_print_profile(const struct conversion *conversion, const struct selection *selection, size_t functions,
                           const char *path);
/* What holds for all profiles of one conversion. The recorder's summary has already named source and losses. */
void summary_print_recording(const struct conversion *conversion, bool follows_recorder);
/* Prints what could not be read or, since that may be its true cause, adds it to an error. */
void summary_tell_skipped(const struct counts *counts, struct error *error);
/* Names the hot programs that the selection leaves out. */
void summary_print_other_programs(const struct conversion *conversion, const struct selection *selection);
void summary_print_next_step(const char *command, bool needs_renaming);
/* The warning that the profile at `path` is thin, or NULL. It belongs after the summary, to have the last word. */
struct error *summary_judge_samples(const struct sufficiency *sufficiency, const struct converter_settings *settings,
                                    const char *path);
