/* The pass that fills a profile: counts each binary's executions by its compiler's rules, and adds the builds up. */
#pragma once

#include "convert/select/subject.h"

/* Into an empty profile whose consumer is set. */
MUST_USE struct error *count_selection(const struct conversion *conversion, const struct selection *selection,
                                       struct profile *profile);
