/* Reads the recordings and profiles named on a command line. */
#pragma once

#include "convert/conversion.h"
#include "emit/profile/profile_file.h"

/* Adds what the environment says about where binaries are found. */
void inputs_read_environment(struct conversion_options *options);
/* As input_open(), and knows a perf.data directory. */
MUST_USE struct error *inputs_open(const char *path, struct input **input);
/* As profile_file_read(). */
MUST_USE struct error *inputs_read_profile(const char *path, struct profile *profile, enum profile_format *format);
/* Fails if a file that is about to be replaced is a recording or a binary, as after swapped arguments. */
MUST_USE struct error *inputs_check_not_output(const char *output);
/* If `strict`, a recording that is not whole is an error. */
MUST_USE struct error *inputs_count(string_list paths, bool strict, const struct counts_request *request,
                                    struct counts *counts, struct warnings *warnings);
