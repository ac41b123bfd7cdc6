/* The kind of profile that a binary was built for. One profile holds one kind. */
#pragma once

#include "convert/select/subject.h"

/* Also true of a binary with probes, whose copies the discriminators then tell apart. */
bool binary_is_flow_sensitive(const struct binary *binary);
/* Gives an empty profile the binary's kind. */
void profile_take_kind_of(struct profile *profile, const struct binary *binary);

/* Leaves out, with a warning, the binaries whose kind is not that of `first`. Fails if the user named them. */
MUST_USE struct error *selection_keep_kind_of(struct selection *selection, const struct binary *first,
                                              const struct conversion *conversion);
