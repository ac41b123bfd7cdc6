/* The passes that undo what a linker did to the hot code. */
#pragma once

#include "convert/linker/folded.h"
#include "convert/linker/unlinked.h"
#include "convert/select/subject.h"

/* `folded` starts empty, and must outlive `code`. */
MUST_USE struct error *unlink_code(struct unlinked *code, struct folded *folded, const struct selection *selection,
                                   size_t jobs);
