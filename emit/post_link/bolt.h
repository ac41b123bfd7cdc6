/* BOLT's .fdata: branches and fall-through edges by symbol and offset or, without branch stacks, samples. */
#pragma once

#include "base/buffer.h"
#include "convert/select/subject.h"

/* The code must have been decoded by symbols. *functions is how many have a line; with none the bytes are useless. */
MUST_USE struct error *bolt_write(struct hot_code *hot, const struct conversion *conversion, struct buffer *bytes,
                                  size_t *functions);
