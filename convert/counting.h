/* The pass that fills a profile: counts each binary's executions by its compiler's rules. */
#pragma once

#include "convert/select/subject.h"

/* Corrects the counts of binaries that were just selected. */
MUST_USE struct error *count_settle(const struct conversion *conversion, struct selection *selection);
/* Of one build, into an empty profile whose consumer is set. */
MUST_USE struct error *count_selection(const struct conversion *conversion, const struct selection *selection,
                                       struct profile *profile);
