/*
 * Which of several static functions a name means. Calls name them all alike, and only their own profiles have a home
 * or GCC's suffix. A call means the one in its caller's file, which the source marks tell.
 */
#pragma once

#include "profile/profile.h"

struct name_in_file {
    uint64_t name, file; /* hashes */
    const char *text;
};

/* It borrows from the profile's marks. */
struct unit_names {
    MAP(struct name_in_file) paths;     /* by name alone */
    MAP(struct name_in_file) namesakes; /* their whole names, by plain name and path */
};

void unit_names_init(struct unit_names *names, const struct profile *profile);
/* The file that defines it, or NULL. */
const char *unit_names_path(const struct unit_names *names, const char *name);
/* The name of the own profile of what this file knows as `name`. The file may be NULL. */
const char *unit_names_resolve(const struct unit_names *names, const char *unit, const char *name);
/* The file in which a function's calls are meant, given its caller's: its own, unless that is a header. */
const char *unit_names_enter(const struct unit_names *names, const char *unit, const char *name);
void unit_names_deinit(struct unit_names *names);
bool unit_path_is_header(const char *path);
/* As calls spell it. To be freed. */
char *unit_name_plain(const char *name);
