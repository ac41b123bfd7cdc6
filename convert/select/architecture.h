/* What matching a binary to a recording has to know about instruction sets. */
#pragma once

#include "convert/select/subject.h"

/* Fails if nothing was recorded on a machine that can run the binary. A matching build ID outweighs the header. */
MUST_USE struct error *architecture_check(const struct binary *binary, const struct counts *counts);
/* Whether every aligned address starts an instruction, so that falling on one proves nothing. */
bool architecture_has_fixed_width(const struct binary *binary);
/*
 * The share of recorded branches that start at a branch instruction and, if that is direct, end at its target. It is
 * the lower of the shares with and without their counts, and 1 if there are none.
 */
double architecture_branch_agreement(const struct hot_code *hot);
