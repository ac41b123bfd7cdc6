/* Propeller's two files: clusters for clang's -fbasic-block-sections=list=, and lld's --symbol-ordering-file. */
#pragma once

#include "base/buffer.h"
#include "convert/select/subject.h"

/* The code must have been decoded by symbols. *functions is how many the order names. */
MUST_USE struct error *propeller_write(struct hot_code *hot, const struct conversion *conversion,
                                       struct buffer *clusters, struct buffer *order, size_t *functions);
