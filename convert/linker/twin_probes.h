/* The pseudo probes of one twin. lld keeps those of one function for each piece of code, and gold those of all. */
#pragma once

#include "convert/linker/folded.h"
#include "convert/linker/unlinked.h"

/* Appends them to the code's probes, out of order, with `shift` added to their addresses. */
void twin_probes_add(struct unlinked *code, const struct folded *folded, const struct twin *twin, uint64_t shift);
