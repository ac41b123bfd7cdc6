/* Profiles as files. */
#pragma once

#include "base/buffer.h"
#include "base/input.h"
#include "profile/profile.h"

enum profile_format {
    FORMAT_EXTBINARY,
    FORMAT_TEXT,
    FORMAT_GCC,
};

/* By profile_format, and NULL after the last. */
extern const char *const profile_format_names[];

/* Zero is the default. */
struct profile_file_options {
    enum profile_format format;
    bool compress, md5, partial; /* for extbinary only */
    uint64_t gcov_version;       /* for GCC's format; 0 is the profile's own */
};

/* The format that its compiler reads, and that loses nothing of it. */
static inline struct profile_file_options profile_file_own_options(const struct profile *profile)
{
    return (struct profile_file_options){.format = consumer_is_gcc(profile->consumer) ? FORMAT_GCC : FORMAT_EXTBINARY};
}

/* Finds options that the format has no room for. */
MUST_USE struct error *profile_file_check_options(const struct profile_file_options *options);
/* Appends the file's bytes. Equal profiles give equal bytes, in whatever order they were built. */
MUST_USE struct error *profile_file_write(const struct profile *profile, const struct profile_file_options *options,
                                          struct buffer *bytes);
/* Whether an input holds a profile, going by its first bytes. Consumes none, and leaves perf.data undecoded. */
MUST_USE struct error *profile_file_detect(struct input *input, bool *is_profile);
/* Reads any format into an empty profile. `format` may be NULL. */
MUST_USE struct error *profile_file_read(struct input *input, struct profile *profile, enum profile_format *format);
