/* What all commands that read recordings share. */
#pragma once

#include "binary/binary.h"

#include <string.h>

#define WARMUP_OPTION_HELP "Drop what each recording holds before its steady state, as 'hotfeed inspect' shows it."

/* Adds what the environment says about where binaries are found. */
static inline void inputs_read_environment(struct binary_options *options)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    options->debuginfod = servers && servers[strspn(servers, " ")];
    options->home = getenv("HOME");
}
