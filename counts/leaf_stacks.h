/* Windows without call stacks still say where each sample fell, which is enough for the views. */
#pragma once

#include "counts/counts.h"

/* If the counts keep call stacks, gives each sample that has none a stack of one frame, in a process of its program's
 * name. */
void leaf_stacks_add(struct counts *counts, const struct counts_request *request);
