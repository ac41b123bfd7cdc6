/* The flags of each compiler. docs/building.md gives the reasons at length. */
#pragma once

#include "toolchain/flags/flags_profile.h"

/* What a build is for. A path is NULL when there is no such file. */
struct build_request {
    const char *profile, *clusters, *symbol_order;
    struct profile_traits traits; /* of that profile */
    bool context, probes, flow_sensitive, stale, bolt, propeller, unique_names;
    bool training; /* the build is only trained, so its speed does not matter */
    bool link;
};

/* Appends the flags to an empty list, which owns them. Asking for what the compiler cannot do is an error. */
MUST_USE struct error *flags_choose(const struct compiler *compiler, const struct build_request *request,
                                    string_vector *flags, struct warnings *warnings);
