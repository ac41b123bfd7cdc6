/* What the path of a recorded file says about it, and where that file may be now. */
#pragma once

#include "binary/binary.h"

/* Whether the distribution installed it. Other folders below lib/ belong to applications. */
bool path_is_system_library(const char *path);
bool path_is_system_program(const char *path);
/*
 * The paths to try, best first: below the symfs, the recorded one, and perf's build-ID cache. The ID and the inode may
 * be unknown. The caller has to check the build of what it opens.
 */
string_vector recorded_paths(const char *path, const struct build_id *id, struct inode inode,
                             const struct binary_options *options);
