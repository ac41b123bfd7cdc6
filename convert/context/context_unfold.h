/* Moves what was unwound in the real code to the functions that the compiler knows. */
#pragma once

#include "convert/context/unwound.h"
#include "convert/linker/unlinked.h"

/* Counts in folded code go to the twin that the innermost open call names, or else to each by its share. */
void context_unfold(struct unwound *unwound, const struct unlinked *code);
