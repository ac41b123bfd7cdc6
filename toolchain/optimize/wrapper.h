/*
 * hotfeed under a compiler's name. It adds the flags, notes what was compiled, and becomes the real compiler. Outside
 * a build of ours it adds nothing, since a build system may remember its path.
 */
#pragma once

#include "base/error.h"

/* Under this name its first argument is the compiler. It also marks a folder of wrappers. */
#define WRAPPER_LAUNCHER "hotfeed-launcher"

/* The variable that names the folder of the current build, and the files there. */
#define WRAPPER_VARIABLE "HOTFEED_BUILD"
#define WRAPPER_TOP "top"             /* a link to where the build started */
#define WRAPPER_PROFILE "profile"     /* a link, if there is one to apply */
#define WRAPPER_BOLT "bolt"           /* exists if BOLT is to follow */
#define WRAPPER_TRAINING "training"   /* exists if the build is only trained */
#define WRAPPER_COMPILED "compiled"   /* a line for the real path of each source that got the flags */
#define WRAPPER_OPTIMIZED "optimized" /* the same for those that were compiled with optimization */
#define WRAPPER_HOMES "homes"         /* a line for each that the profile has */
#define WRAPPER_COPIES "copies"       /* a link to the folder for the profiles of those files */
#define WRAPPER_SERVED "served"       /* a line for the real path of each that got one */
#define WRAPPER_PROBLEMS "problems"   /* a line for each */

bool wrapper_takes_name(const char *name);
/* The first program of that name in a list like PATH, wrappers aside. To be freed, or NULL. */
char *wrapper_find_program(const char *name, const char *search_path);
/* `build` is the value of WRAPPER_VARIABLE, or NULL. Returns only if the tool cannot be run, or is to be skipped. */
MUST_USE struct error *wrapper_run(char *const *arguments, const char *build, const char *search_path);
