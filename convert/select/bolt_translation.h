/* Moves counts from the code that BOLT wrote to its original, as if that had run. */
#pragma once

#include "convert/select/subject.h"

/* For a decoded subject. If it has an original, that becomes its binary. */
MUST_USE struct error *bolt_translate(struct subject *subject, const struct conversion *conversion);
