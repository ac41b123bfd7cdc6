/* The line of flags for a build, from the compiler's name and the files that the build is to use. */
#pragma once

#include "toolchain/flags/flags_line.h"

struct flags_request {
    const char *compiler;
    struct build_request request; /* its traits are found here */
    string_list source_maps;
    bool quote, ignores_edits;
};

/* May write a profile that follows edits beside the given one. */
MUST_USE struct error *flags_write_line(const struct flags_request *settings, struct buffer *line,
                                        struct warnings *warnings);
