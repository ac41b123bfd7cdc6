/* Outlines a build's functions from its debug info and its calls, so that their counts can be moved to another's. */
#pragma once

#include "convert/select/subject.h"
#include "profile/edits/outline.h"

/* Of the hot code, whose profile this is. */
void outline_subject(struct outlines *outlines, struct profile *profile, const struct subject *subject,
                     const struct mark_index *marks);
/* Of the functions whose symbols have one of these stems, sampled or not. */
MUST_USE struct error *outline_by_stems(struct outlines *outlines, const struct binary *binary, const key_set *stems,
                                        enum consumer consumer, const struct mark_index *marks, size_t jobs);
