/* What `convert` and `profile` share: their options, and the way from recordings to profile files. */
#pragma once

#include "cli/shared/file_options.h"
#include "emit/output.h"

/* Both fill a struct converter_settings. The second is not for a command that has the recorder's --event. */
extern const struct command_option converter_options[], converter_event_options[];

#define CONVERTER_EVENT_HELP                                                                                           \
    "Use only the samples of this event; may be repeated. By default: all but those of mispredictions."

/* Finds wrong usage. */
MUST_USE struct error *converter_check(const struct converter_settings *settings);
/* The options as given, with what the environment adds. */
struct conversion_options converter_conversion_options(const struct converter_settings *settings);
/* Finds, before any long work, an output that cannot be written or that would replace one of `inputs`. */
MUST_USE struct error *converter_check_output(const struct converter_settings *settings, string_list inputs);
/* Adds the inputs, or what the source gives, to the counts. */
MUST_USE struct error *converter_read(const struct converter_settings *settings, string_list inputs,
                                      struct counts_request request, struct counts *counts, struct warnings *warnings);
/* Writes the profiles, and prints warnings and the summary. */
MUST_USE struct error *converter_run(const struct converter_settings *settings, string_list inputs);
