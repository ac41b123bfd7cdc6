/* Gives the counts of shared code to the functions that were folded into it. */
#pragma once

#include "convert/linker/folded.h"
#include "convert/linker/unlinked.h"

/*
 * Each twin that ran gets a graph of its own, with the share of the counts that it has of the calls. A call that the
 * debug info does not name, such as an indirect one, counts for all twins alike. `folded` must outlive `code`.
 */
void unfold(struct unlinked *code, const struct folded *folded);
