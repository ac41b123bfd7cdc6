#include "cli/shared/file_options.h"

#include "emit/profile/gcc_afdo.h"
#include "emit/profile/profile_file.h"

#define FIELD(name) offsetof(struct profile_file_options, name)

const struct command_option file_options[] = {
    {.name = "compress", .type = OPTION_FLAG, .field = FIELD(compress), .help = "Compress an extbinary profile."},
    {.name = "md5",
     .type = OPTION_FLAG,
     .field = FIELD(md5),
     .help = "Store names in an extbinary profile as MD5 hashes, which are shorter."},
    {.name = "partial",
     .type = OPTION_FLAG,
     .field = FIELD(partial),
     .help = "Mark an extbinary profile as partial: code without samples is unknown, not cold."},
    {.name = "gcov-version",
     .type = OPTION_COUNT,
     .field = FIELD(gcov_version),
     .value = "N",
     .least = 1,
     .most = GCOV_NEWEST_VERSION,
     .help =
         "The version of GCC's format: 1 for GCC 11, 2 for 12 to 15, 3 for 16 (default: what the input calls for)."},
    {0},
};
