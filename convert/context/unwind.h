/*
 * Walks each branch stack backwards from its call chain, undoing calls and returns, to learn under which callers every
 * range and branch ran.
 */
#pragma once

#include "convert/context/context_cuts.h"
#include "convert/context/unwound.h"

/* With `cuts`, a context starts anew at each call that it names. */
MUST_USE struct error *unwind_subject(struct unwound *unwound, const struct subject *subject,
                                      const struct conversion *conversion, const struct context_cuts *cuts);
