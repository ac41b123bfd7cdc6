#include "cli/shared/file_options.h"

#include "emit/profile/gcc_afdo.h"
#include "emit/profile/profile_file.h"

#define FIELD(name) offsetof(struct profile_file_options, name)

const struct command_option file_options[] = {
    FLAG("compress", compress, "Compress an extbinary profile."),
    FLAG("md5", md5, "Store names in an extbinary profile as MD5 hashes, which are shorter."),
    FLAG("partial", partial, "Mark an extbinary profile as partial: code without samples is unknown, not cold."),
    OPTION("gcov-version", "N", OPTION_COUNT, gcov_version,
           "The version of GCC's format: 1 for GCC 11, 2 for 12 to 15, 3 for 16 (default: what the input calls for).",
           .least = 1, .most = GCOV_NEWEST_VERSION),
    {0},
};
