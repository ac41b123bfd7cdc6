/* GCC's AutoFDO profile, which -fauto-profile reads. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"
#include "profile/profile.h"

/* Program marks follow this in hex, as a name that no function has. GCC passes over it. */
#define GCOV_PROGRAMS_PREFIX "hotfeed-programs:"

enum {
    GCOV_MAGIC = 0x67636461,
    GCOV_NEWEST_VERSION = 3,
};

#define GCOV_TAG_SUMMARY 0xa8000000u
#define GCOV_TAG_NAMES 0xaa000000u
#define GCOV_TAG_FUNCTIONS 0xac000000u
#define GCOV_TAG_MODULES 0xae000000u
/* Our own, "HF": a length in bytes, and the source marks. GCC stops reading after the modules, which come before. */
#define GCOV_TAG_SOURCE_MARKS 0x48460000u
#define GCOV_NO_FILE 0xffffffffu

/* Version 0 stands for the profile's own, or else 2. */
MUST_USE struct error *gcc_afdo_write(const struct profile *profile, uint32_t version, struct buffer *bytes);
bool gcc_afdo_detect(struct byte_span start);
/* The file has no totals: each becomes the sum of its function's counts, as in GCC. */
MUST_USE struct error *gcc_afdo_read(struct byte_span file, struct profile *profile);
