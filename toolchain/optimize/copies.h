/* Copies of the plain and the optimized binaries, which take turns at the paths where the user's commands find them. */
#pragma once

#include "toolchain/optimize/workspace.h"

#include <time.h>

enum build_side {
    SIDE_PLAIN,
    SIDE_OPTIMIZED,
};

/* Copies what is at the paths now. */
MUST_USE struct error *copies_keep(const struct workspace *work, const string_vector *binaries, enum build_side side);
MUST_USE struct error *copies_put_in_place(const struct workspace *work, const string_vector *binaries,
                                           enum build_side side);
/* Fails if a command has replaced one of them since. */
MUST_USE struct error *copies_check_in_place(const struct workspace *work, const string_vector *binaries,
                                             enum build_side side);
/* Notes the path at which the training found the program's build. */
void copies_note_trained(struct workspace *work, const char *path);
/*
 * Fails if that is a copy which is older than `since`, such as an installed one. The two builds would take turns in a
 * place where nothing runs them.
 */
MUST_USE struct error *copies_check_trained(const struct workspace *work, struct timespec since);
/* Replaces a file at once, and keeps its mode. */
MUST_USE struct error *copy_file(const char *from, const char *to);
