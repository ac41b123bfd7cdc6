/* BOLT's pass over the linked program. */
#pragma once

#include "toolchain/optimize/workspace.h"

/* The path of llvm-bolt, or else of its highest version, to be freed. */
MUST_USE struct error *post_link_find_bolt(const struct workspace *work, char **bolt);
/* Rewrites the program in place. */
MUST_USE struct error *post_link_rewrite(struct workspace *work, const char *bolt, const char *profile);
