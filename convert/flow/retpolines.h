/* A retpoline jumps by a call and a return. Code that follows calls to their returns must see the jumps. */
#pragma once

#include "convert/flow/hot_code.h"

struct disguised_jump {
    struct instruction *instruction;
    enum instruction_kind kind; /* as decoded */
};
typedef VECTOR(struct disguised_jump) disguised_jumps;

/* Gives these instructions the kinds of jumps, until retpolines_restore(), which also frees the list. */
disguised_jumps retpolines_unmask(const struct hot_code *hot);
void retpolines_restore(disguised_jumps *jumps);
