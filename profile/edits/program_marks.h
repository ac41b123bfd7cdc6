/*
 * Which programs a profile was made from. Its counts cannot tell: two programs may spend their time in the same
 * library. A program is known by its file's name, and by the name and text of the source that defines its main.
 */
#pragma once

#include "profile/profile.h"

/* The source is read only if its path is absolute. */
void program_marks_add(struct profile *profile, const char *program_name, const char *main_source);
/* Adds the programs that the profile does not know yet. */
void program_marks_join(struct profile *profile, const struct profile *other);
/*
 * Whether the profile has marks, and this is no later build of any of their programs. Each of the three signs may
 * change alone. `program_name` is NULL if it is unknown.
 */
bool program_marks_exclude(const struct profile *profile, const char *program_name, const char *main_source);
/* For messages: the name of the first program, or "". */
const char *program_marks_name(const struct profile *profile);
