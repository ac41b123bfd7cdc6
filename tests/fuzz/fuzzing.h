/* What every fuzz target includes. A parser may refuse any input; what it accepts must keep its promises. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"
#include "emit/profile/profile_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

/* Ends the run as a finding unless the condition holds. */
#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(#condition, __FILE__, __LINE__))
_Noreturn void fuzz_fail(const char *what, const char *file, int line);
/* Takes the error over, shows it if FUZZ_VERBOSE is set, and says whether there was none. */
bool fuzz_succeeded(struct error *error);

/* Reads, counts and describes a recording. */
void fuzz_recording(const uint8_t *bytes, size_t size);
/* Reads and describes a profile, and requires that it comes back the same from each format that takes it. */
void fuzz_profile(const uint8_t *bytes, size_t size);
