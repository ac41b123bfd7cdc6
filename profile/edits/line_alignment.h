/* Finds the lines of a function in a later version of its file. Lines are compared by their hashes. */
#pragma once

#include "profile/edits/line_hashes.h"
#include "profile/profile.h"

#define LINE_GONE SIZE_MAX

struct old_function {
    const line_hashes *lines; /* from the declaration on */
    size_t index;             /* where it started, which settles ties */
    uint32_t head;
    const line_hashes *file_heads; /* all that its file had, sorted */
};

/* Sets, for each old line, the index of the same or an edited line, or LINE_GONE. False if too little is left to tell.
 */
bool lines_align(const struct old_function *old, const struct file_hashes *file, size_t *places);
/* The same for two versions of one function, each from its declaration on. */
bool lines_align_bodies(const line_hashes *old, const line_hashes *new, size_t *places);

/* Where the lines of one function have gone. All zeros is nowhere else. */
struct line_move {
    uint32_t old_line, new_line; /* of the declaration */
    const size_t *places;        /* as set above; only their distances from the first count */
    size_t count;
};

/* False if the line has gone. */
bool line_move_apply(const struct line_move *move, struct location *at);
