/* Where debug info that is not in the binary may be. Each list has the files that exist, once each, likeliest first. */
#pragma once

#include "binary/dwarf/debug_formats.h"

/* Links of a .build-id tree: the suffix is ".debug" for debug files, and "" for the binaries themselves. */
string_vector debug_search_build_id(const struct binary_options *options, const struct build_id *id,
                                    const char *suffix);
/* What .gnu_debuglink names. */
string_vector debug_search_link(const struct binary *binary, const char *name);
/* The file that dwz shares between binaries. */
string_vector debug_search_supplement(const struct binary *binary, const struct debug_link *link);
/* .dwp files. */
string_vector debug_search_packages(const struct binary *binary);
/* A unit's .dwo or object file. The directory that it was compiled in may be NULL. */
string_vector debug_search_split(const struct binary *binary, const char *directory, const char *name);
