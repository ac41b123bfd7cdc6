/*
 * Compilers look a function up by its name alone, and static functions in several files can share one. At most one of
 * them keeps it in a profile. Each other is NAME@HOME, which no compiler asks for. Its home is the end of the path of
 * the file that was compiled, and is empty if no file can be named. GCC ends names at a dot, and so its homes
 * are base names without an extension.
 */
#pragma once

#include "profile/profile.h"

/* If this much of a profile is set aside, the user is told. */
#define HOME_NOTABLE_SHARE 0.02

/* Whether the hottest may keep the name. The others then get its counts, which only a much cooler one can bear. */
static inline bool home_can_keep_name(uint64_t hottest, uint64_t second)
{
    return second < hottest / 2;
}

/* To be freed. Without a home it is the name itself. */
char *home_add(const char *name, const char *home);
/* NULL if the name has none. */
const char *home_of(const char *name);
/* To be freed. */
char *home_remove(const char *name);
bool home_is_end_of(const char *home, const char *path);
/* Lengthens an end of `path` until it is none of the rival's. "" if that cannot be done. */
const char *home_set_apart(const char *home, const char *path, const char *rival);
/* Takes its name from a function, if the profile has it, so that no compiler finds its counts. */
void home_set_aside(struct profile *profile, const char *name);
/* The symbol list, less the names whose counts were all set aside: a listed function without counts would be cold. */
string_list home_safe_symbols(const struct profile *profile);
/* Makes the profile for compiling this one file, in which the functions that live there have their names. */
void home_move_in(struct profile *profile, const char *path);
